// What the C tests have in common.

#include <setitem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check((condition), #condition, __LINE__)
#define OK(call) CHECK((call) == SETITEM_OK)
// The call gives that status, with a message that holds `words` and ends with the rule.
#define FAILS(call, status, words, rule) CHECK((call) == SETITEM_##status && says(words, " (rule " rule ")"))
// The array starts with these elements.
#define HOLDS(array, type, ...) CHECK(!memcmp(array, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__})))

#define COUNT(type, ...) (sizeof((type[]){__VA_ARGS__}) / sizeof(type))
// The last two arguments of setitem_tensor, a setitem_list, and the two arguments of an index.
#define SHAPE(...) COUNT(int64_t, __VA_ARGS__), (int64_t[]){__VA_ARGS__}
#define LIST(...) {(int64_t[]){__VA_ARGS__}, COUNT(int64_t, __VA_ARGS__)}
#define INDEX(...) (setitem_item[]){__VA_ARGS__}, COUNT(setitem_item, __VA_ARGS__)

static inline void check(int holds, const char *condition, int line) {
    if (holds) return;
    fprintf(stderr, "line %d: %s\nThe last error: %s\n", line, condition, setitem_last_error());
    _Exit(1);
}

static inline int says(const char *words, const char *ending) {
    const char *message = setitem_last_error();
    size_t len = strlen(message);
    return strstr(message, words) && len >= strlen(ending) && !strcmp(message + len - strlen(ending), ending);
}
