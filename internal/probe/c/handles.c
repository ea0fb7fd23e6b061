/* A map from the libraries' opaque handles to what the probe knows of them. Readers take no lock:
 * nodes are never unlinked, only marked free and reused within their bucket. */
#include "probe.h"

#include <sched.h>
#include <sys/mman.h>

enum { BUCKET_BITS = 12, NODES_PER_BLOCK = 1024 };

struct node {
    struct node *next;
    word handle;
    enum handle_kind kind;
    struct known known;
};

static struct node *buckets[1 << BUCKET_BITS], *spare_nodes;
static size_t spare_count;
static int writing;

/* SplitMix64's finaliser. */
uint64_t mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) + 0x9e3779b97f4a7c15u + (hash << 7);
    hash = (hash ^ hash >> 30) * 0xbf58476d1ce4e5b9u;
    hash = (hash ^ hash >> 27) * 0x94d049bb133111ebu;
    return hash ^ hash >> 31;
}

static inline struct node **bucket(word handle) {
    return &buckets[handle * 0x9e3779b97f4a7c15u >> (64 - BUCKET_BITS)];
}

static inline struct node *find_node(enum handle_kind kind, word handle) {
    struct node *node = LOAD(*bucket(handle));
    while (node && !(LOAD(node->kind) == kind && (kind == FREE || node->handle == handle)))
        node = node->next;
    return node;
}

struct known *find_handle(enum handle_kind kind, word handle) {
    struct node *node = find_node(kind, handle);
    return node ? &node->known : NULL;
}

static struct node *new_node(word handle) {
    if (!spare_count) {
        void *block = mmap(NULL, NODES_PER_BLOCK * sizeof(struct node), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (block == MAP_FAILED)
            return NULL;
        spare_nodes = block;
        spare_count = NODES_PER_BLOCK;
    }
    struct node *node = &spare_nodes[--spare_count];
    node->next = *bucket(handle);
    STORE(*bucket(handle), node);
    return node;
}

struct known *keep_handle(enum handle_kind kind, word handle, const struct known *known) {
    int saved = errno;
    while (!SWAP_IF(writing, 0, 1))
        sched_yield();
    struct node *node = find_node(kind, handle);
    if (!node)
        node = find_node(FREE, handle);
    if (!node)
        node = new_node(handle);
    if (node) {
        node->handle = handle;
        node->known = *known;
        STORE(node->kind, kind);
    }
    unlock_handles();
    errno = saved;
    return node ? &node->known : NULL;
}

void forget_handle(enum handle_kind kind, word handle) {
    struct node *node = find_node(kind, handle);
    if (node)
        STORE(node->kind, FREE);
}

void unlock_handles(void) {
    STORE(writing, 0);
}

/* Returns the index by which events name the communicator, or 0 if the table is full. */
uint32_t publish_comm(uint64_t id, int size, int rank) {
    uint32_t index = LOAD(shared->comms_used) < MAX_COMMS ? ADD(shared->comms_used, 1) : MAX_COMMS;
    if (index >= MAX_COMMS)
        return 0;
    struct comm *comm = &shared->comms[index];
    comm->id = id;
    comm->rank = (uint32_t)rank;
    STORE(comm->size_plus_one, (uint32_t)size + 1);
    return index + 1;
}
