/* csrc/frontend/hdf5/records.c: walking an HDF5 file. This runs in a process of its own, so a
 * failure simply ends it. Only hard links are followed, and only data in the file is read. */
#include "frontend/hdf5/records.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* No deflated stream expands by more. */
enum { MOST_EXPANSION = 1032, MOST_PATH_BYTES = 4096, MOST_DEPTH = 128 };

typedef struct Walk {
    const Hdf5 *hdf5;
    const char *skipped;
    int descriptor, depth;
    size_t file_size;
    size_t room; /* how much more of the file may be stored in what is read; links may repeat */
    char path[MOST_PATH_BYTES];
} Walk;

static void put(const Walk *walk, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = write(walk->descriptor, (const char *)bytes + done, size - done);
        if (count < 0 && errno != EINTR) _exit(1);
        done += count < 0 ? 0 : (size_t)count;
    }
}

static void put_number(const Walk *walk, uint64_t number) {
    put(walk, &number, sizeof number);
}

static void put_bytes(const Walk *walk, const void *bytes, size_t size) {
    put_number(walk, size);
    put(walk, bytes, size);
}

static void put_text(const Walk *walk, const char *text) {
    put_bytes(walk, text, strlen(text));
}

static void put_record(const Walk *walk, char letter, const char *text) {
    put(walk, &letter, 1);
    put_text(walk, walk->path);
    if (text) put_text(walk, text);
}

static _Noreturn void fail(const Walk *walk, const char *reason) {
    put_record(walk, 'e', reason);
    _exit(0);
}

/* The library fails alike for either cause. */
static int64_t checked(const Walk *walk, int64_t result) {
    if (result < 0) fail(walk, "it is damaged, or memory ran out");
    return result;
}

static void take_room(Walk *walk, uint64_t size) {
    if (size > walk->room) fail(walk, "it holds more than its size allows");
    walk->room -= size;
}

static void *allocate(const Walk *walk, uint64_t count, size_t size, uint64_t most_bytes) {
    if (size == 0 || count > most_bytes / size) fail(walk, "it is damaged");
    void *memory = calloc(count + 1, size);
    if (!memory) fail(walk, "memory ran out");
    return memory;
}

static void put_strings(Walk *walk, const char *name, Hdf5Id attribute, Hdf5Id type) {
    const Hdf5 *hdf5 = walk->hdf5;
    Hdf5Id space = checked(walk, hdf5->Aget_space(attribute));
    uint64_t count = (uint64_t)checked(walk, hdf5->Sget_simple_extent_npoints(space));
    bool is_variable = checked(walk, hdf5->Tis_variable_str(type));
    size_t size = is_variable ? sizeof(char *) : hdf5->Tget_size(type);
    char *items = allocate(walk, count, size, walk->file_size);
    checked(walk, hdf5->Aread(attribute, type, items));
    const char **texts = allocate(walk, count, sizeof *texts, UINT64_MAX);
    for (uint64_t index = 0; index < count; index++) {
        texts[index] = is_variable ? ((char **)items)[index] : strndup(items + index * size, size);
        if (!texts[index] && !is_variable) fail(walk, "memory ran out");
        if (!texts[index]) texts[index] = "";
        take_room(walk, strlen(texts[index]) + 1);
    }
    put_record(walk, 'a', name);
    put_number(walk, count);
    for (uint64_t index = 0; index < count; index++)
        put_text(walk, texts[index]);
    free((void *)texts);
    free(items);
    hdf5->Idec_ref(space);
}

static int visit_attribute(Hdf5Id owner, const char *name, const void *info, void *data) {
    (void)info;
    Walk *walk = data;
    Hdf5Id attribute = checked(walk, walk->hdf5->Aopen(owner, name, HDF5_DEFAULT));
    Hdf5Id type = checked(walk, walk->hdf5->Aget_type(attribute));
    if (walk->hdf5->Tget_class(type) == HDF5_STRING) put_strings(walk, name, attribute, type);
    walk->hdf5->Idec_ref(type);
    walk->hdf5->Idec_ref(attribute);
    return 0;
}

/* Our dtype without its width, or NULL. h5py stores a bool as an enumeration, and Keras a bfloat16
 * as opaque bytes. */
static const char *family_of(const Hdf5 *hdf5, Hdf5Id type, size_t size) {
    int kind = hdf5->Tget_class(type);
    if (kind == HDF5_OPAQUE) return size == 2 ? "bfloat" : NULL;
    if (size != 1 && size != 2 && size != 4 && size != 8) return NULL;
    if (size > 1 && hdf5->Tget_order(type) != HDF5_LITTLE_ENDIAN) return NULL;
    if (kind == HDF5_FLOAT) return size > 1 ? "float" : NULL;
    if (kind == HDF5_ENUM) return size == 1 ? "uint" : NULL;
    if (kind != HDF5_INTEGER) return NULL;
    return hdf5->Tget_sign(type) == 0 ? "uint" : "int";
}

static void put_elements(Walk *walk, Hdf5Id dataset, Hdf5Id type, const char *family) {
    const Hdf5 *hdf5 = walk->hdf5;
    uint64_t extents[HDF5_MOST_AXES], stored = hdf5->Dget_storage_size(dataset);
    Hdf5Id space = checked(walk, hdf5->Dget_space(dataset));
    int64_t rank = checked(walk, hdf5->Sget_simple_extent_dims(space, extents, NULL));
    uint64_t count = (uint64_t)checked(walk, hdf5->Sget_simple_extent_npoints(space));
    size_t size = hdf5->Tget_size(type);
    take_room(walk, stored);
    void *elements = allocate(walk, count, size, stored * MOST_EXPANSION);
    checked(walk, hdf5->Dread(dataset, type, HDF5_DEFAULT, HDF5_DEFAULT, HDF5_DEFAULT, elements));
    char dtype[32];
    (void)snprintf(dtype, sizeof dtype, "%s%zu", family, 8 * size);
    put_record(walk, 'd', dtype);
    put_number(walk, (uint64_t)rank);
    put(walk, extents, (size_t)rank * sizeof *extents);
    put_bytes(walk, elements, count * size);
    free(elements);
    hdf5->Idec_ref(space);
}

static void visit_dataset(Walk *walk, Hdf5Id dataset) {
    const Hdf5 *hdf5 = walk->hdf5;
    Hdf5Id properties = checked(walk, hdf5->Dget_create_plist(dataset));
    Hdf5Id type = checked(walk, hdf5->Dget_type(dataset));
    const char *family = family_of(hdf5, type, hdf5->Tget_size(type));
    if (hdf5->Pget_layout(properties) == HDF5_VIRTUAL_LAYOUT ||
        hdf5->Pget_external_count(properties) != 0) {
        put_record(walk, 'p', "its data is in another file, which is never read");
    } else if (!family) {
        put_record(walk, 'p', "its elements are not little-endian numbers");
    } else {
        put_elements(walk, dataset, type, family);
    }
    hdf5->Idec_ref(type);
    hdf5->Idec_ref(properties);
}

static int visit_link(Hdf5Id group, const char *name, void *data);

static void visit_group(Walk *walk, Hdf5Id group) {
    if (++walk->depth > MOST_DEPTH) fail(walk, "its groups nest too deeply");
    checked(walk, walk->hdf5->Aiterate2(group, 0, 0, NULL, visit_attribute, walk));
    checked(walk, walk->hdf5->Giterate(group, ".", NULL, visit_link, walk));
    walk->depth--;
}

static int visit_link(Hdf5Id group, const char *name, void *data) {
    Walk *walk = data;
    size_t length = strlen(walk->path), left = sizeof walk->path - length;
    if (length == 0 && strncmp(name, walk->skipped, strlen(walk->skipped)) == 0) return 0;
    /* The library would take a name with a slash for a path, and follow any link on its way. */
    if (strchr(name, '/')) fail(walk, "it is damaged");
    int added = snprintf(walk->path + length, left, "%s%s", length > 0 ? "/" : "", name);
    if (added < 0 || (size_t)added >= left) fail(walk, "a path in it is too long");
    take_room(walk, sizeof(Hdf5Id));
    Hdf5Status status;
    checked(walk, walk->hdf5->Gget_objinfo(group, name, false, &status));
    if (status.kind == HDF5_GROUP || status.kind == HDF5_DATASET) {
        Hdf5Id object = checked(walk, walk->hdf5->Oopen(group, name, HDF5_DEFAULT));
        (status.kind == HDF5_GROUP ? visit_group : visit_dataset)(walk, object);
        walk->hdf5->Idec_ref(object);
    } else if (status.kind != HDF5_NAMED_TYPE) {
        put_record(walk, 'p', "it is a soft or external link, which is never followed");
    }
    walk->path[length] = '\0';
    return 0;
}

_Noreturn void tvm_hdf5_write_records(const Hdf5 *hdf5, const void *bytes, size_t size,
                                      const char *skipped, int descriptor) {
    Walk walk = {hdf5, skipped, descriptor, 0, size, 2 * size, ""};
    checked(&walk, hdf5->open());
    checked(&walk, hdf5->PLset_loading_state(0));
    Hdf5Id access = checked(&walk, hdf5->Pcreate(*hdf5->file_access_class));
    checked(&walk, hdf5->Pset_fapl_core(access, 1, false));
    checked(&walk, hdf5->Pset_file_image(access, bytes, size));
    /* An image needs a name that no file has. */
    Hdf5Id file = hdf5->Fopen("/dev/null/image", 0, access);
    if (file < 0) fail(&walk, "it is truncated or damaged, or memory ran out");
    visit_group(&walk, checked(&walk, hdf5->Oopen(file, "/", HDF5_DEFAULT)));
    put_record(&walk, 'z', NULL);
    _exit(0);
}
