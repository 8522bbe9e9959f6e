#include "table/view.h"

static lm_view empty_view = {.references = 1};

static lm_source hold_source(lm_source source) {
    if (source.part != NULL) lm_part_hold(source.part);
    if (source.tail != NULL) lm_tail_hold(source.tail);
    return source;
}

void lm_source_release(lm_source source) {
    lm_part_release(source.part);
    lm_tail_release(source.tail);
}

static bool allocate(size_t room, lm_view **view, lamina_status *status) {
    *view = lm_allocate(1, sizeof **view + room * sizeof(lm_source), status);
    if (*view != NULL) atomic_init(&(*view)->references, 1);
    return *view != NULL;
}

static bool comes_after(lm_source left, lm_source right) {
    if (lm_source_first(left) != lm_source_first(right))
        return lm_source_first(left) > lm_source_first(right);
    return left.part != NULL && right.part != NULL && left.part->first_row_id > right.part->first_row_id;
}

static void insert_in_order(lm_view *view, lm_source source) {
    if (source.part == NULL && source.tail == NULL) return;
    size_t at = view->count++;
    for (; at > 0 && comes_after(view->sources[at - 1], source); at--) {
        view->sources[at] = view->sources[at - 1];
    }
    view->sources[at] = hold_source(source);
}

bool lm_view_create(const lm_source *sources, size_t count, lm_view **view, lamina_status *status) {
    if (!allocate(count, view, status)) return false;
    for (size_t i = 0; i < count; i++) insert_in_order(*view, sources[i]);
    return true;
}

lm_view *lm_view_empty(void) {
    return lm_view_hold(&empty_view);
}

lm_view *lm_view_hold(lm_view *view) {
    if (view != &empty_view) lm_reference(&view->references);
    return view;
}

void lm_view_release(lm_view *view) {
    if (view == NULL || view == &empty_view || !lm_unreference(&view->references)) return;
    for (size_t i = 0; i < view->count; i++) lm_source_release(view->sources[i]);
    free(view);
}

bool lm_view_idle(lm_view *view) {
    if (atomic_load(&view->references) > 1) return false;
    for (size_t i = 0; i < view->count; i++) {
        lm_source source = view->sources[i];
        if (atomic_load(source.part != NULL ? &source.part->references : &source.tail->references) > 1)
            return false;
    }
    return true;
}

bool lm_view_has_kills(const lm_view *view) {
    for (size_t i = 0; i < view->count; i++) {
        if (lm_source_kills(view->sources[i]) > 0) return true;
    }
    return false;
}

static bool contains(const lm_view *view, lm_source source) {
    for (size_t i = 0; view != NULL && i < view->count; i++) {
        if (view->sources[i].part == source.part && view->sources[i].tail == source.tail) return true;
    }
    return false;
}

bool lm_view_edit(const lm_view *view, const lm_view *removed, const lm_source *added, size_t added_count,
                  lm_view **edited, lamina_status *status) {
    if (!allocate(view->count + added_count, edited, status)) return false;
    for (size_t i = 0; i < view->count; i++) {
        if (!contains(removed, view->sources[i])) insert_in_order(*edited, view->sources[i]);
    }
    for (size_t i = 0; i < added_count; i++) insert_in_order(*edited, added[i]);
    return true;
}

bool lm_view_make_room(lm_view *view, size_t count, lm_view **roomy, lamina_status *status) {
    const lm_tail *last = lm_view_last_tail(view);
    bool extends = last != NULL && !atomic_load(&last->sealed) && !lm_tail_full(last) &&
                   lm_tail_count(last) + count <= LM_TAIL_ENTRIES;
    size_t room = count + (extends ? lm_tail_count(last) : 0);
    if (extends && room <= last->capacity) {
        *roomy = lm_view_hold(view);
        return true;
    }
    /* Readers may be in the old tail, so it grows by being copied. */
    lm_tail *tail = NULL;
    if (!lm_tail_create(room, &tail, status) || !allocate(view->count + 1, roomy, status)) {
        lm_tail_release(tail);
        return false;
    }
    if (extends) lm_tail_append_all(tail, last);
    for (size_t i = 0; i + extends < view->count; i++) {
        (*roomy)->sources[(*roomy)->count++] = hold_source(view->sources[i]);
    }
    (*roomy)->sources[(*roomy)->count++] = (lm_source){.tail = tail};
    return true;
}

void lm_view_set_pending(const lm_view *view, bool pending) {
    for (size_t i = 0; i < view->count; i++) {
        if (view->sources[i].part != NULL) atomic_store(&view->sources[i].part->pending, pending);
    }
}
