/* Every method's record, and the names of all that a call can report. */
#include "engine/method.h"

#define AS_RECORD(name) &name##_method,
#define AS_NAME(name) #name,

const method *const all_methods[] = {METHODS(AS_RECORD) NULL};

const char *fp_method_name(int position) {
    static const char *const names[] = {METHODS(AS_NAME) SHORTCUTS(AS_NAME) DETOURS(AS_NAME) NULL};
    return names[position];
}
