/* The collectives that run in two levels: among the ranks of each node, and among the nodes'
 * leaders. */
#include "algorithms.h"

static bool spans_nodes(const struct collective *collective)
{
    return collective->teams->leaders.shape.size > 1;
}

void allreduce_steps(struct collective *collective, const void *given)
{
    const struct whole_arguments *arguments = given;
    const struct teams *teams = collective->teams;
    const char *in = arguments->in;
    collective->kernel = arguments->kernel;
    collective->element = arguments->element;
    if (!spans_nodes(collective)) {
        collective->all_send = true;
        butterfly_allreduce(collective, &teams->node, in, arguments->out);
        return;
    }
    if (teams->node.shape.size > 1) {
        tree_reduce(collective, &teams->node, in, arguments->out, teams->leader);
        in = arguments->out.base;
    }
    if (teams->leaders.me >= 0)
        butterfly_allreduce(collective, &teams->leaders, in, arguments->out);
    if (teams->node.shape.size > 1)
        tree_broadcast(collective, &teams->node, arguments->out, teams->leader);
}

void broadcast_steps(struct collective *collective, const void *given)
{
    const struct whole_arguments *arguments = given;
    const struct teams *teams = collective->teams;
    int root_here = team_member(&teams->node, arguments->root);
    /* A leader that is the root sends across first, since that takes longest. */
    bool node_first = root_here >= 0 && root_here != teams->leader;
    if (node_first)
        tree_broadcast(collective, &teams->node, arguments->out, root_here);
    if (teams->leaders.me >= 0 && spans_nodes(collective))
        tree_broadcast(collective, &teams->leaders, arguments->out,
                       teams_leader_of(collective->comm, arguments->root));
    if (!node_first && teams->node.shape.size > 1)
        tree_broadcast(collective, &teams->node, arguments->out, teams->leader);
}

void relayed_broadcast_steps(struct collective *collective, const void *given)
{
    const struct whole_arguments *arguments = given;
    struct buffer data = arguments->out;
    struct buffer packed =
        packed_for_broadcast(collective, data, collective->comm->rank == arguments->root);
    step_relay(collective, arguments->root, packed);
    step_wait(collective);
    if (data.layout && collective->comm->rank != arguments->root)
        step_copy(collective, data, packed);
}

void reduce_steps(struct collective *collective, const void *given)
{
    const struct whole_arguments *arguments = given;
    const struct teams *teams = collective->teams;
    const char *in = arguments->in;
    struct buffer sum = arguments->out;
    int root_here = team_member(&teams->node, arguments->root);
    collective->kernel = arguments->kernel;
    bool leads = teams->leaders.me >= 0 && spans_nodes(collective);
    if (leads && collective->comm->rank != arguments->root)
        sum.base = collective_scratch(collective, sum.size);
    if (root_here < 0 && teams->node.shape.size > 1) {
        tree_reduce(collective, &teams->node, in, sum, teams->leader);
        in = sum.base;
    }
    if (leads) {
        tree_reduce(collective, &teams->leaders, in, sum,
                    teams_leader_of(collective->comm, arguments->root));
        in = sum.base;
    }
    if (root_here >= 0)
        tree_reduce(collective, &teams->node, in, sum, root_here);
}
