/* The three forms of a collective, for a `call` that has a `form` and a `request`. */
#ifndef METHANE_TEST_FORMS_H
#define METHANE_TEST_FORMS_H

enum form { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };

#define IN_ITS_FORM(Name, name, ...)                                                               \
    (call->form == BLOCKING      ? MPI_##Name(__VA_ARGS__)                                         \
     : call->form == NONBLOCKING ? MPI_I##name(__VA_ARGS__, &call->request)                        \
                                 : MPI_##Name##_init(__VA_ARGS__, MPI_INFO_NULL, &call->request))

#endif
