/* Returns from main with enough events in the queue to trigger a refit of the forests. */
#include "host.h"

int main(void) {
    pace_frame face = read_face();
    pace_engine *engine;
    OK(pace_create(&CONFIG, &engine));
    push_clicks(engine, &face, 70);
    OK(pace_wait(engine));
    for (int i = 0; i < 150; i++) OK(pace_push_event(engine, PACE_EVENT_CLICK, i * 37 % 1900, i * 53 % 1000, face.t));
    return 0;
}
