/* Times roctx ranges under their own names. */
#include "probe.h"

static uint32_t name_range(const struct visit *visit) {
    const char *text = (const char *)visit->arguments[0];
    return intern_name(KIND_RANGE, text ? text : "", NO_SITE);
}

void after_roctx(struct visit *visit) {
    const struct known *open;
    switch (visit->call->action) {
    case ACTION_PUSH_RANGE:
        push_range(name_range(visit), visit->event.end);
        break;
    case ACTION_POP_RANGE:
        pop_range(visit->event.start);
        break;
    case ACTION_START_RANGE:
        keep_handle(OPEN_RANGE, visit->result, &(struct known){.index = name_range(visit), .start = visit->event.end});
        break;
    case ACTION_STOP_RANGE:
        if ((open = find_handle(OPEN_RANGE, visit->arguments[0]))) {
            record_region(0, open->index, open->start, visit->event.start);
            forget_handle(OPEN_RANGE, visit->arguments[0]);
        }
        break;
    default:
        break;
    }
}
