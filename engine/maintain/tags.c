/* Naming versions. A tag holds its version in every table, and makes no version itself. */
#include "catalog/graves.h"
#include "lamina_private.h"
#include "maintain/maintain.h"

#include <inttypes.h>

static bool looks_like_a_number(const char *name) {
    char *end = NULL;
    strtod(name, &end);
    return strchr("+-.0123456789", name[0]) != NULL && end != name && end[strspn(end, " ")] == '\0';
}

static bool check_tag_name(const char *name, lamina_status *status) {
    if (!lm_check_name(name, "tag", status)) return false;
    lamina_value time = lamina_string(name, strlen(name));
    lamina_status ignored;
    if (looks_like_a_number(name + strspn(name, " ")) ||
        lm_value_cast(&time, (lamina_type){.kind = LAMINA_TIMESTAMP}, &time, &ignored)) {
        return lm_fail(status, LAMINA_INVALID, "tag '%s' would be taken for a version number or a time",
                       name);
    }
    return true;
}

/* Versions are dropped under the commit lock too, so this one stays until the tag holds it. */
static bool add_tag(lm_catalog *catalog, const lamina_tag_entry *tag, lm_store_batch *batch,
                    lamina_status *status) {
    lm_catalog_lock(catalog);
    const lamina_tag_entry *taken = lm_catalog_tag(catalog, tag->name);
    bool ok = taken == NULL
                  ? lm_catalog_reserve_tag(catalog, status)
                  : lm_fail(status, LAMINA_EXISTS, "there is already a tag '%s', on version %" PRIu64,
                            tag->name, taken->version);
    lm_catalog_unlock(catalog);
    lm_tag_put(batch, tag);
    if (!ok || !lm_catalog_check_readable(catalog, tag->version, status) ||
        !lm_store_write(catalog->env.store, batch, status)) {
        return false;
    }
    lm_catalog_lock(catalog);
    lm_catalog_add_tag(catalog, tag);
    lm_catalog_unlock(catalog);
    return true;
}

bool lm_tag(lm_engine *engine, const char *name, uint64_t version, bool durable, lamina_status *status) {
    if (!check_tag_name(name, status)) return false;
    /* The caller may be a follower that has seen the version a moment before this process's readers do. */
    if (version > lm_catalog_tip(&engine->catalog).version)
        return lm_catalog_has_version(&engine->catalog, version, status);
    lamina_tag_entry tag = {.version = version};
    memcpy(tag.name, name, strlen(name) + 1);
    lm_store_batch batch = {.durable = durable};
    lm_lock(&engine->commit_lock);
    bool ok = add_tag(&engine->catalog, &tag, &batch, status);
    lm_unlock(&engine->commit_lock);
    lm_store_batch_free(&batch);
    return ok && lm_engine_sync(engine, durable, status);
}

static bool remove_tag(lm_catalog *catalog, const char *name, lm_store_batch *batch, lamina_status *status) {
    /* Tags change only under the commit lock. */
    const lamina_tag_entry *tag = lm_catalog_tag(catalog, name);
    if (tag == NULL) return lm_fail(status, LAMINA_NOT_FOUND, "there is no tag '%s'", name);
    lm_store_batch_delete(batch, lm_key_named(LM_KEY_TAG, name));
    if (!lm_store_write(catalog->env.store, batch, status)) return false;
    lm_catalog_lock(catalog);
    lm_catalog_remove_tag(catalog, *tag);
    lm_catalog_unlock(catalog);
    return true;
}

bool lm_untag(lm_engine *engine, const char *name, bool durable, lamina_status *status) {
    if (!lm_check_name(name, "tag", status)) return false;
    lm_store_batch batch = {.durable = durable};
    lm_lock(&engine->commit_lock);
    bool ok = remove_tag(&engine->catalog, name, &batch, status);
    lm_unlock(&engine->commit_lock);
    lm_store_batch_free(&batch);
    return ok && lm_engine_sync(engine, durable, status);
}

/* Lists those on a span of versions, or with NULL all. */
static lamina_code list_tags(lamina_db *db, const lm_span *span, lamina_tag_entry **tags, size_t *count,
                             lamina_status *status) {
    lm_engine *engine = NULL;
    *tags = NULL;
    *count = 0;
    if (!lm_db_engine(db, &engine, status)) return status->code;
    lm_catalog *catalog = &engine->catalog;
    lm_catalog_lock(catalog);
    const lm_tags *list = span == NULL ? &catalog->tags : &catalog->tags_by_version;
    size_t first = span == NULL ? 0 : lm_catalog_seek_tag(catalog, span->first);
    size_t until = span == NULL ? list->count : lm_catalog_seek_tag(catalog, span->until);
    bool ok = until <= first || LM_NEW(*tags, until - first, status);
    for (size_t i = first; ok && i < until; i++) (*tags)[(*count)++] = list->items[i];
    lm_catalog_unlock(catalog);
    lm_engine_release(engine);
    return lm_result(ok, status);
}

lamina_code lamina_list_tags(lamina_db *db, lamina_tag_entry **tags, size_t *count, lamina_status *status) {
    return list_tags(db, NULL, tags, count, status);
}

lamina_code lamina_list_tags_on(lamina_db *db, uint64_t first, uint64_t until, lamina_tag_entry **tags,
                                size_t *count, lamina_status *status) {
    return list_tags(db, &(lm_span){first, until}, tags, count, status);
}
