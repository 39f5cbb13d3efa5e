/* The C interface of fusejit.
 *
 * A function that can fail returns a status, and fusejit_last_error() then gives the reason. After
 * a failure any handle that it was to make is NULL, and the module is still usable. Pointers must
 * not be NULL unless that is stated. Strings are UTF-8.
 *
 * Any number of threads may use one handle at once, except to free it. A `const fusejit_value *`
 * that a function gives is borrowed; any other handle is the caller's to free.
 *
 * A struct that starts with `struct_size` may grow at its end. Zero it, and set that field to its
 * sizeof, as FUSEJIT_INIT does. Zero is the default of every other field.
 *
 * A DLTensor must be on the CPU and aligned to its elements. NULL strides mean row-major order.
 * Bools have DLPack's type code 6 and 8 bits, and are 0 or 1.
 */
#ifndef FUSEJIT_H
#define FUSEJIT_H

#include <dlpack/dlpack.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
/* NOLINTBEGIN(readability-identifier-naming,modernize-use-using) */

/** As in `fusejit_options options = FUSEJIT_INIT(fusejit_options);` */
#define FUSEJIT_INIT(type) {.struct_size = sizeof(type)}

typedef enum {
  FUSEJIT_OK = 0,
  /** The model, an input or a setting was refused, or the model raised an error. */
  FUSEJIT_ERROR = 1,
  /** A misuse of this interface, such as a NULL pointer or a value of the wrong kind. */
  FUSEJIT_INVALID_ARGUMENT = 2,
  /** The call was cancelled or ran out of time. */
  FUSEJIT_CANCELLED = 3,
  /** A fault in fusejit. */
  FUSEJIT_INTERNAL_ERROR = 4
} fusejit_status;

/** Such as "0.1.0". */
const char *fusejit_version(void);
/** The message of this thread's last failure, valid until its next one. Never NULL. */
const char *fusejit_last_error(void);
/** For a host op to fail with: `return fusejit_fail("x is empty");` */
fusejit_status fusejit_fail(const char *message);

/* ---- Values: anything that a model takes or gives ---- */

typedef struct fusejit_value fusejit_value;

typedef enum {
  FUSEJIT_NONE = 0,
  FUSEJIT_BOOL = 1,
  FUSEJIT_INT = 2,
  FUSEJIT_FLOAT = 3,
  FUSEJIT_STRING = 4,
  FUSEJIT_TENSOR = 5,
  FUSEJIT_LIST = 6,
  FUSEJIT_TUPLE = 7,
  FUSEJIT_DICT = 8
} fusejit_kind;

fusejit_status fusejit_make_none(fusejit_value **result);
fusejit_status fusejit_make_bool(bool flag, fusejit_value **result);
fusejit_status fusejit_make_int(int64_t number, fusejit_value **result);
fusejit_status fusejit_make_float(double number, fusejit_value **result);
fusejit_status fusejit_make_string(const char *text, size_t size, fusejit_value **result);
/** Contiguous and uninitialised. Fill it through fusejit_get_tensor. */
fusejit_status fusejit_make_tensor(DLDataType dtype, const int64_t *shape, int rank,
                                   fusejit_value **result);
/** The elements must outlive the value and its copies; the shape and strides need not. A model's
 *  write to an input reaches them, or with `readOnly` is an error. */
fusejit_status fusejit_borrow_tensor(const DLTensor *tensor, bool readOnly, fusejit_value **result);
/** Takes `tensor` over, even on failure. Its deleter runs when nothing uses it, on any thread. */
fusejit_status fusejit_from_dlpack(DLManagedTensor *tensor, fusejit_value **result);
/** These copy the items, as fusejit_copy_value does. */
fusejit_status fusejit_make_list(const fusejit_value *const *items, size_t count,
                                 fusejit_value **result);
fusejit_status fusejit_make_tuple(const fusejit_value *const *items, size_t count,
                                  fusejit_value **result);
fusejit_status fusejit_make_dict(const fusejit_value *const *keys,
                                 const fusejit_value *const *items, size_t count,
                                 fusejit_value **result);
/** The copy's tensors share their elements with the original's. */
fusejit_status fusejit_copy_value(const fusejit_value *value, fusejit_value **result);
/** Takes NULL too. */
void fusejit_free_value(fusejit_value *value);

/* Pointers that these give are valid for as long as `value` is. */
fusejit_status fusejit_get_kind(const fusejit_value *value, fusejit_kind *result);
fusejit_status fusejit_get_bool(const fusejit_value *value, bool *result);
fusejit_status fusejit_get_int(const fusejit_value *value, int64_t *result);
fusejit_status fusejit_get_float(const fusejit_value *value, double *result);
/** A zero byte follows the text. `size` may be NULL. */
fusejit_status fusejit_get_string(const fusejit_value *value, const char **result, size_t *size);
fusejit_status fusejit_get_tensor(const fusejit_value *value, DLTensor *result);
/** These two take a list, a tuple or a dict. */
fusejit_status fusejit_get_count(const fusejit_value *value, size_t *result);
fusejit_status fusejit_get_item(const fusejit_value *value, size_t index,
                                const fusejit_value **result);
fusejit_status fusejit_get_key(const fusejit_value *value, size_t index,
                               const fusejit_value **result);
/** A dict's item for a string key. */
fusejit_status fusejit_find_item(const fusejit_value *value, const char *key,
                                 const fusejit_value **result);

/** Shares a tensor's elements until the result's deleter is called, also once `value` is freed. */
fusejit_status fusejit_to_dlpack(const fusejit_value *value, DLManagedTensor **result);

/* ---- Loading ---- */

/** A method of a loaded model, at first `forward`. */
typedef struct fusejit_module fusejit_module;

/** A dimension of an input that varies between calls. */
typedef struct {
  const char *input;
  size_t dim;
  /** Those of one name usually have one size. With NULL, so do those of one `dim`. */
  const char *name;
} fusejit_dynamic_dimension;

/** An op that the host supplies. It has either a callback or a composition. */
typedef struct {
  /** Such as "my::scale(Tensor x, float by=2.0) -> Tensor". */
  const char *schema;
  /** Gets a value for each of the schema's arguments, valid until it returns. It hands over a new
   *  value in `result`: a tuple for several results, and NULL for None. Several threads may call it
   *  at once. Any status but FUSEJIT_OK ends the model's call. */
  fusejit_status (*callback)(void *context, const fusejit_value *const *arguments, size_t count,
                             fusejit_value **result);
  void *context;
  /** Text IR with one input for each argument. It replaces the node, and so it fuses. */
  const char *composition;
} fusejit_host_op;

/** The host's threads, in place of fusejit's pool. */
typedef struct {
  /** How many tasks it can run at once, the caller's own included. */
  int concurrency;
  /** Calls `task(argument, n)` once for each n below `count`, on any threads and in any order, and
   *  returns when all are done. Several calls may come at once. */
  void (*run)(void *context, int count, void (*task)(void *argument, int n), void *argument);
  void *context;
} fusejit_executor;

/** The host's memory, for weights, arenas and outputs. It is used until those are all freed. */
typedef struct {
  /** Gives memory that is aligned to 64 bytes, or NULL. */
  void *(*allocate)(void *context, size_t bytes);
  void (*free)(void *context, void *data, size_t bytes);
  void *context;
} fusejit_allocator;

/** Loading copies all of this. Each context must outlive the model's last module. */
typedef struct {
  size_t struct_size;
  /** The most threads that one call uses. The default is all that the process is allowed. */
  int threads;
  /** After fusejit_prepare, a call that no plan serves is an error and compiles nothing. */
  bool strict;
  /** Runs the verifier after every pass. */
  bool verify;
  /** "avx512", "avx2" or "neon". The default is the best that this CPU has. */
  const char *target;
  /** Beside those that the file declares. */
  const fusejit_dynamic_dimension *dynamic_dimensions;
  size_t dynamic_dimension_count;
  const fusejit_host_op *host_ops;
  size_t host_op_count;
  const fusejit_executor *executor;
  const fusejit_allocator *allocator;
  /** While arenas hold more bytes than this, each call frees its own. The default is 1 GiB. */
  const int64_t *arena_limit;
  /** Where machine code is kept, or "" for nowhere. The default is $FUSEJIT_CACHE_DIR, or else
   *  "fusejit" in the user's cache folder. */
  const char *cache_dir;
  /** In bytes. With a limit of zero the folder is only read. The default is 256 MiB. */
  const int64_t *cache_limit;
  /** Told, on any thread but one at a time, how many of a plan's new kernels are ready. */
  void (*on_progress)(void *context, size_t done, size_t total);
  void *progress_context;
} fusejit_options;

/** Loads an .onnx, .pt2, .pt or .ir file, and compiles nothing. `options` may be NULL. */
fusejit_status fusejit_load(const char *path, const fusejit_options *options,
                            fusejit_module **result);
/** The same for a file's bytes, which are not used afterwards. `origin` is where the file would
 *  lie: ONNX's external data and text IR's weights are read from beside it. It may be NULL. */
fusejit_status fusejit_load_bytes(const void *bytes, size_t size, const char *origin,
                                  const fusejit_options *options, fusejit_module **result);
/** Another method of the model, which shares this one's state. */
fusejit_status fusejit_method(const fusejit_module *module, const char *name,
                              fusejit_module **result);
/** The same method with state of its own, as the file gives it. */
fusejit_status fusejit_with_new_state(const fusejit_module *module, fusejit_module **result);
/** Takes NULL too. The model goes with the last of its modules. */
void fusejit_free_module(fusejit_module *module);

/* ---- Looking inside ---- */

/** A list of strings. */
fusejit_status fusejit_methods(const fusejit_module *module, fusejit_value **result);
/** A dict from each name, in order, to a dict that has "type", such as "Tensor" or "int[]", and
 *  "description", such as "float32[batch, 384]". Where the file records them it also has "dtype",
 *  such as "float32", "sizes", a list of ints, and "default". */
fusejit_status fusejit_inputs(const fusejit_module *module, fusejit_value **result);
fusejit_status fusejit_outputs(const fusejit_module *module, fusejit_value **result);
/** A dict from the name of each of the archive's extra files to its bytes, as a string. */
fusejit_status fusejit_extra_files(const fusejit_module *module, fusejit_value **result);

typedef struct {
  size_t struct_size;
  /** Plans built so far. */
  int64_t compiles;
  /** Distinct kernels so far, and those of them that came from the cache on disk. */
  int64_t kernels, cached_kernels;
  /** The memory that calls keep for their intermediate tensors. */
  int64_t arena_bytes;
} fusejit_stats;

fusejit_status fusejit_get_stats(const fusejit_module *module, fusejit_stats *result);

/* ---- Calling. `options` may be NULL, and so may an array of no items. ---- */

typedef struct {
  size_t struct_size;
  /** When the call is to stop, in nanoseconds on CLOCK_MONOTONIC. */
  int64_t deadline_ns;
  /** Stops the call by returning true. Any of the call's threads may ask, and often. */
  bool (*cancelled)(void *context);
  void *cancelled_context;
} fusejit_call_options;

/** Compiles ahead for calls like `examples`, at every size of the dynamic dimensions. Without
 *  examples it takes the shapes that the file records. */
fusejit_status fusejit_prepare(const fusejit_module *module, const fusejit_value *const *examples,
                               size_t count, const fusejit_call_options *options);
/** Several outputs come as a tuple. Their tensors are contiguous, and may outlive the module. */
fusejit_status fusejit_call(const fusejit_module *module, const fusejit_value *const *inputs,
                            size_t count, const fusejit_call_options *options,
                            fusejit_value **result);
/** Takes the inputs in any order, and gives a dict of the outputs by name. */
fusejit_status fusejit_call_by_name(const fusejit_module *module, const char *const *names,
                                    const fusejit_value *const *inputs, size_t count,
                                    const fusejit_call_options *options, fusejit_value **result);
/** For a method that takes tensors. It writes its output tensors, depth first, into contiguous
 *  ones that overlap neither each other nor an input. Once warmed up for these shapes on this
 *  thread, a method that is one plan allocates nothing. */
fusejit_status fusejit_run_into(const fusejit_module *module, const DLTensor *inputs,
                                size_t inputCount, const DLTensor *outputs, size_t outputCount,
                                const fusejit_call_options *options);

/* NOLINTEND(readability-identifier-naming,modernize-use-using) */
#ifdef __cplusplus
}
#endif
#endif
