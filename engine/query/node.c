#include "query/function.h"

void lm_node_hold(lamina_query *query, lm_node *node) {
    if (node->holds) return;
    node->holds = true;
    node->next_holder = query->holders;
    query->holders = node;
}

void lm_answers_free(lm_answers *answers) {
    lm_keys_free(&answers->arguments);
    free(answers->values.items);
    lm_arena_free(&answers->bytes);
    *answers = (lm_answers){0};
}

void lm_release_holders(lamina_query *query) {
    for (lm_node *node = query->holders; node != NULL; node = node->next_holder) {
        lm_forget(&node->kept);
        node->known_at = 0;
        node->holds = false;
        if (node->answers != NULL) lm_answers_free(node->answers);
        if (node->members == NULL) continue;
        lm_keys_free(&node->members->keys);
        free(node->members->incomplete.items);
        *node->members = (lm_members){0};
    }
    query->holders = NULL;
}

void lm_worker_release_slots(lm_worker *worker) {
    for (size_t i = 0; i < worker->query->slotted.count; i++) {
        const lm_node *node = worker->query->slotted.items[i];
        if (worker->slots[i].state != NULL) node->function->close(node, worker->slots[i].state);
        worker->slots[i].state = NULL;
    }
}

bool lm_fail_in_node(const lm_node *node, lamina_status *status) {
    return node->expr->label == NULL ? false : lm_fail_in(status, "%s", node->expr->label);
}
