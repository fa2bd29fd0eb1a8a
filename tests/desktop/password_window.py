"""A 200x200 GTK window with a password field above an OK button. Enter prints the field's text, and toggles
its visibility, which changes its role."""

import ctypes

gtk, gobject = ctypes.CDLL("libgtk-3.so.0"), ctypes.CDLL("libgobject-2.0.so.0")
gtk.gtk_entry_get_text.restype = ctypes.c_char_p


def create_widget(constructor, *arguments):
    constructor.restype = ctypes.c_void_p
    return ctypes.c_void_p(constructor(*arguments))


@ctypes.CFUNCTYPE(None)
def on_enter():
    gtk.gtk_entry_set_visibility(entry, not gtk.gtk_entry_get_visibility(entry))
    print(gtk.gtk_entry_get_text(entry).decode(), flush=True)


gtk.gtk_init(None, None)
window, box = create_widget(gtk.gtk_window_new, 0), create_widget(gtk.gtk_box_new, 1, 0)
entry, button = create_widget(gtk.gtk_entry_new), create_widget(gtk.gtk_button_new_with_label, b"OK")
gtk.gtk_window_set_title(window, b"Password")
gtk.gtk_window_set_default_size(window, 200, 200)
gtk.gtk_entry_set_visibility(entry, 0)
for widget in (entry, button):
    gtk.gtk_box_pack_start(box, widget, 1, 1, 0)
gtk.gtk_container_add(window, box)
gobject.g_signal_connect_data(entry, b"activate", on_enter, None, None, 0)
gtk.gtk_widget_show_all(window)
gtk.gtk_main()
