/* Starts Python isolated from the host. cffi would set the host's locale, read its PYTHON* variables, and
 * print or exit on failure. The build defines PACE_PYTHON, PACE_USER_SITE and PACE_PACKAGE_PARENT. */
#include <Python.h>

#include <dlfcn.h>
#include <signal.h>
#include <unistd.h>

#include "interpreter.h"

static const char ISOLATION_CODE[] =
    "import io, os, signal, sys\n"
    "class NullStream(io.TextIOBase):\n" /* libraries assume that a stream is not None */
    "    write = staticmethod(len)\n"
    "sys.stdin, sys.stdout, sys.stderr = None, NullStream(), NullStream()\n"
    "os.environ = dict(os.environ)\n"; /* libraries set variables on import */

static const char IMPORT_CODE[] =
    "import sys\n"
    "if package_parent not in sys.path:\n"
    "    sys.path.append(package_parent)\n"
    "import _cffi_backend, pace_core.embed.calls\n"
    "pace_core.embed.calls.use_late_libraries()\n";

/* Extension modules look for Python's symbols globally, where dlopen(RTLD_LOCAL) does not export them. */
static void export_python_symbols(void) {
    Dl_info python;
    if (dladdr((void *)Py_IsInitialized, &python))
        dlopen(python.dli_fname, RTLD_NOW | RTLD_GLOBAL | RTLD_NOLOAD);
}

static PyStatus initialize_python(void) {
    PyPreConfig preconfig;
    PyPreConfig_InitIsolatedConfig(&preconfig);
    preconfig.utf8_mode = 1;
    PyStatus status = Py_PreInitialize(&preconfig);
    if (PyStatus_Exception(status)) return status;

    PyConfig config;
    PyConfig_InitIsolatedConfig(&config);
    config.isolated = 0; /* 1 would override the next line; the environment stays ignored */
    config.user_site_directory = PACE_USER_SITE;
    status = PyConfig_SetBytesString(&config, &config.program_name, PACE_PYTHON);
    if (!PyStatus_Exception(status)) status = Py_InitializeFromConfig(&config);
    PyConfig_Clear(&config);
    return status;
}

static void format_exception(char *error, size_t capacity) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyObject *text = value ? PyObject_Str(value) : NULL;
    const char *cause = text ? PyUnicode_AsUTF8(text) : NULL;
    snprintf(error, capacity, "cannot load the engine in %s: %s", PACE_PYTHON, cause ? cause : "no cause given");
    Py_XDECREF(text);
    Py_XDECREF(type);
    Py_XDECREF(value);
    Py_XDECREF(traceback);
    PyErr_Clear();
}

static bool run_code(const char *code, char *error, size_t capacity) {
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *globals = Py_BuildValue("{sN}", "package_parent", PyUnicode_DecodeFSDefault(PACE_PACKAGE_PARENT));
    PyObject *result = globals ? PyRun_String(code, Py_file_input, globals, globals) : NULL;
    bool succeeded = result != NULL;
    if (!succeeded) format_exception(error, capacity);
    Py_XDECREF(result);
    Py_XDECREF(globals);
    PyGILState_Release(gil);
    return succeeded;
}

static bool start_isolated(char *error, size_t capacity) {
    if (access(PACE_PYTHON, F_OK) != 0) {
        snprintf(error, capacity, "libpace was built for %s, which is missing: run pace embed again", PACE_PYTHON);
        return false;
    }
    export_python_symbols();
    /* The first import of `signal` installs a SIGINT handler, regardless of the configuration. */
    struct sigaction host_sigint;
    sigaction(SIGINT, NULL, &host_sigint);
    PyStatus status = initialize_python();
    bool succeeded = !PyStatus_Exception(status);
    if (succeeded) {
        PyEval_SaveThread();
        succeeded = run_code(ISOLATION_CODE, error, capacity);
    } else {
        snprintf(error, capacity, "cannot start %s: %s", PACE_PYTHON, status.err_msg ? status.err_msg : "it exited");
    }
    sigaction(SIGINT, &host_sigint, NULL);
    return succeeded;
}

bool start_interpreter(char *error, size_t capacity) {
    return (Py_IsInitialized() || start_isolated(error, capacity)) && run_code(IMPORT_CODE, error, capacity);
}
