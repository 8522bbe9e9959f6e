/* SQL and policies from C, through the host library. Usage: orders DATABASE */
#include <inttypes.h>
#include <lamina_host.h>
#include <stdio.h>
#include <string.h>

static lamina_code add_order(lamina_host *host, int64_t id, const char *amount, lamina_status *status) {
    const lamina_value values[] = {lamina_bigint(id), lamina_string(amount, strlen(amount))};
    lamina_commit_info commit;
    lamina_code code = lamina_host_exec(host, "INSERT INTO orders VALUES (?, ?)", values, 2, &commit, status);
    if (code == LAMINA_OK) printf("order %" PRId64 " is version %" PRIu64 "\n", id, commit.version);
    return code;
}

/* The result is Arrow data: here one batch, whose one column has one 64-bit integer. */
static lamina_code print_cents(lamina_host *host, lamina_status *status) {
    const char *sql = "SELECT CAST(sum(amount) * 100 AS bigint) FROM orders";
    struct ArrowArrayStream rows;
    struct ArrowArray batch;
    if (lamina_host_query(host, sql, NULL, 0, &rows, status) != LAMINA_OK) return status->code;
    if (rows.get_next(&rows, &batch) == 0) {
        const int64_t *cents = batch.children[0]->buffers[1];
        printf("%" PRId64 " cents in all\n", cents[0]);
        batch.release(&batch);
    }
    lamina_code code = lamina_stream_status(&rows, status);
    rows.release(&rows);
    return code;
}

static lamina_code run(lamina_host *host, lamina_status *status) {
    const char *create = "CREATE TABLE orders (id bigint PRIMARY KEY, amount decimal(10,2)) "
                         "TBLPROPERTIES ('retention.policy' = 'last_n', 'retention.keep' = '1')";
    if (lamina_host_exec(host, create, NULL, 0, NULL, status) != LAMINA_OK) return status->code;
    if (add_order(host, 1, "0.10", status) != LAMINA_OK) return status->code;
    if (add_order(host, 2, "0.20", status) != LAMINA_OK) return status->code;
    if (add_order(host, 2, "9.99", status) != LAMINA_CONSTRAINT) return status->code;
    printf("refused: %s\n", lamina_code_name(status->code));

    if (print_cents(host, status) != LAMINA_OK) return status->code;

    const char *json = NULL;
    if (lamina_host_call(host, "clean", "{ table = 'orders' }", NULL, &json, status) != LAMINA_OK)
        return status->code;
    puts(json);
    if (lamina_host_call(host, "t:at", "'orders', 2", NULL, NULL, status) != LAMINA_EXPIRED)
        return status->code;
    puts("version 2 has been dropped");
    return LAMINA_OK;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: orders DATABASE\n", stderr);
        return 2;
    }
    lamina_host *host = NULL;
    lamina_status status;
    lamina_code code = lamina_host_open(argv[1], "busy_timeout = 10", &host, &status);
    if (code == LAMINA_OK) code = run(host, &status);
    if (code != LAMINA_OK) fprintf(stderr, "orders: %s\n", status.message);
    lamina_host_close(host);
    return code == LAMINA_OK ? 0 : 1;
}
