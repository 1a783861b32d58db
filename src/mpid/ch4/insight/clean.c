/* Mends in place: a bad character becomes "?", and a bad number one within range. */
#include "clean.h"

/* The bytes in the character that starts `text`, or 0 if it is a control character or not UTF-8. */
static size_t printable_length(const unsigned char *text)
{
    static const uint32_t least[] = {0x20, 0, 0xa0, 0x800, 0x10000};
    size_t ones = (size_t)__builtin_clz(~((uint32_t)text[0] << 24));
    if (ones == 1 || ones >= COUNT_OF(least))
        return 0;
    uint32_t code = text[0] & 0x7fU >> ones;
    for (size_t i = 1; i < ones; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    if (code < least[ones] || code == 0x7f || code > 0x10ffff || is_surrogate)
        return 0;
    return larger(ones, 1);
}

static void clean_text(char *text, size_t capacity)
{
    text[capacity - 1] = '\0';
    while (*text) {
        size_t length = printable_length((unsigned char *)text);
        if (length == 0)
            *text = '?';
        text += larger(length, 1);
    }
}

static void clean_item(struct item *item)
{
    item->kind %= ITEM_KINDS;
    item->purpose %= PURPOSES;
    clean_text(item->communicator, sizeof item->communicator);
}

static void clean_list(struct item_list *list)
{
    list->length = smaller(list->length, MOST_LISTED);
    for (size_t i = 0; i < list->length; i++)
        clean_item(&list->items[i]);
}

void clean_identity(struct identity *identity)
{
    clean_text(identity->host, sizeof identity->host);
    clean_text(identity->program, sizeof identity->program);
}

void clean_snapshot(struct snapshot *snapshot)
{
    clean_list(&snapshot->pending);
    clean_list(&snapshot->unmatched);
    clean_text(snapshot->network, sizeof snapshot->network);
    snapshot->wait_count = smaller(snapshot->wait_count, MOST_WAITS);
    for (struct wait *wait = snapshot->waits; wait < snapshot->waits + MOST_WAITS; wait++) {
        clean_text(wait->call, sizeof wait->call);
        clean_text(wait->caller, sizeof wait->caller);
        clean_item(&wait->awaited);
        clean_item(&wait->missed);
        clean_item(&wait->queued);
    }
}
