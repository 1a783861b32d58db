/* Writes the JSON of methane-stat. */
#include "stat_json.h"
#include "insight/findings.h"

#include <inttypes.h>

static const char *comma_if(bool needed)
{
    return needed ? "," : "";
}

/* A survey's text has no control characters. Empty text is null. */
static void print_text(const char *key, const char *text)
{
    printf("\"%s\":", key);
    if (!*text) {
        fputs("null", stdout);
        return;
    }
    putchar('"');
    for (; *text; text++)
        printf("%s%c", *text == '"' || *text == '\\' ? "\\" : "", *text);
    putchar('"');
}

static void print_number_or_word(const char *key, int number)
{
    if (number >= 0)
        printf("\"%s\":%d,", key, number);
    else
        printf("\"%s\":\"%s\",", key, number == ITEM_ANY ? "any" : "another job");
}

static void print_item(const struct item *item)
{
    static const char *const kinds[ITEM_KINDS] = {[ITEM_SEND] = "send",
                                                  [ITEM_RECEIVE] = "receive",
                                                  [ITEM_PROBE] = "probe",
                                                  [ITEM_MESSAGE] = "message",
                                                  [ITEM_TARGET] = "target"};
    static const char *const purposes[PURPOSES] = {[PURPOSE_USER] = "point-to-point",
                                                   [PURPOSE_COLLECTIVE] = "collective",
                                                   [PURPOSE_PARTITIONED] = "partitioned",
                                                   [PURPOSE_EPOCH] = "one-sided"};
    if (item->kind == ITEM_NONE) {
        fputs("null", stdout);
        return;
    }
    printf("{\"kind\":\"%s\",", kinds[item->kind]);
    print_number_or_word("peer", item->peer);
    if (item->kind != ITEM_TARGET)
        printf("\"purpose\":\"%s\",", purposes[item->purpose]);
    if (item->kind != ITEM_TARGET && item->purpose == PURPOSE_USER)
        print_number_or_word("tag", item->tag);
    print_text("communicator", item->communicator);
    printf(",\"count\":%" PRIu64 ",\"bytes\":%" PRIu64 ",\"matched\":%s}", item->count, item->bytes,
           item->is_matched ? "true" : "false");
}

static void print_list(const char *key, const struct item_list *list)
{
    printf(",\"%s\":{\"total\":%" PRIu64 ",\"listed\":[", key, list->total);
    for (size_t i = 0; i < list->length; i++) {
        fputs(comma_if(i > 0), stdout);
        print_item(&list->items[i]);
    }
    fputs("]}", stdout);
}

static void print_wait(const struct surveyed_job *job, const struct wait *wait)
{
    printf("{\"seconds\":%.3f,\"polling\":%s,", job_seconds_since(job, wait->began_ns),
           wait->is_polling ? "true" : "false");
    print_text("call", wait->call);
    putchar(',');
    print_text("caller", wait->caller);
    fputs(",\"for\":", stdout);
    print_item(&wait->awaited);
    putchar('}');
}

static void print_traffic(const struct traffic *traffic)
{
    static const char *const transports[TRANSPORTS] = {"shm", "network"};
    fputs(",\"traffic\":{", stdout);
    for (int i = 0; i < TRANSPORTS; i++)
        printf("%s\"%s\":{\"messages_sent\":%" PRIu64 ",\"bytes_sent\":%" PRIu64
               ",\"messages_received\":%" PRIu64 ",\"bytes_received\":%" PRIu64 "}",
               comma_if(i > 0), transports[i], traffic->sent[i].messages, traffic->sent[i].bytes,
               traffic->received[i].messages, traffic->received[i].bytes);
    putchar('}');
}

static void print_rank(const struct surveyed_job *job, const struct surveyed_rank *rank)
{
    static const char *const states[] = {[RANK_WAITING] = "waiting",
                                         [RANK_ACTIVE] = "communicating",
                                         [RANK_OUTSIDE] = "outside",
                                         [RANK_STARTING] = "starting",
                                         [RANK_STOPPED] = "stopped"};
    const struct snapshot *snapshot = &rank->snapshot;
    printf("{\"rank\":%d,\"pid\":%d,\"state\":\"%s\",\"waits\":[", rank->identity.rank, rank->pid,
           states[rank->state]);
    for (size_t i = 0; i < snapshot->wait_count; i++) {
        fputs(comma_if(i > 0), stdout);
        print_wait(job, &snapshot->waits[i]);
    }
    putchar(']');
    if (snapshot->taken_ns) {
        printf(",\"age_seconds\":%.3f,", job_seconds_since(job, snapshot->taken_ns));
        print_text("provider", snapshot->network);
        print_list("in_flight", &snapshot->pending);
        print_list("unmatched", &snapshot->unmatched);
        print_traffic(&snapshot->traffic);
    }
    putchar('}');
}

static void print_finding(const struct finding *finding, void *context)
{
    size_t *printed = context;
    printf("%s{\"kind\":\"%s\",\"ranks\":[", comma_if((*printed)++ > 0), finding->kind);
    for (size_t i = 0; i < finding->rank_count; i++)
        printf("%s%d", comma_if(i > 0), finding->ranks[i]);
    fputs("],", stdout);
    print_text("text", finding->text);
    putchar('}');
}

void report_as_json(const struct survey *survey)
{
    fputs("{\"jobs\":[", stdout);
    for (struct surveyed_job job = {0}; survey_next_job(survey, &job);) {
        const struct identity *first = &job.ranks[0].identity;
        printf("%s{\"id\":\"%016" PRIx64 "\",\"size\":%d,\"seconds\":%.3f,",
               comma_if(job.ranks != survey->ranks), first->job, first->size,
               job_seconds_since(&job, first->started_ns));
        print_text("program", first->program);
        putchar(',');
        print_text("host", first->host);
        fputs(",\"ranks\":[", stdout);
        for (size_t i = 0; i < job.count; i++) {
            fputs(comma_if(i > 0), stdout);
            print_rank(&job, &job.ranks[i]);
        }
        fputs("],\"findings\":[", stdout);
        findings_visit(&job, print_finding, &(size_t){0});
        fputs("]}", stdout);
    }
    puts("]}");
}
