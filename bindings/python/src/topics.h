/* The topics of the extension: PK_TOPIC(name) stands for pk_py_add_name() in name.c. */
PK_TOPIC(arrays)
PK_TOPIC(cpu)
PK_TOPIC(patch)
PK_TOPIC(pool)
PK_TOPIC(unfold)
PK_TOPIC(conv)
