"""libpace, the C interface. `library` builds it; a call goes from pace.h through entry.c to `calls`."""
