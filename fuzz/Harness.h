#pragma once

// What the fuzz targets share. An Error is the right answer to a bad file. Anything else that is
// thrown, an InternalError included, ends the process and so is a finding.

#include "fusejit/Support/ModelSource.h"

#include <functional>
#include <map>
#include <random>
#include <string>

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" {
int LLVMFuzzerTestOneInput(const char *data, size_t size);
size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t maxSize, unsigned seed);
size_t LLVMFuzzerMutate(char *data, size_t size, size_t maxSize);
}
// NOLINTEND(readability-identifier-naming)

namespace fusejit::fuzz {

/// Runs `body` with its tensors where the sanitizer sees them, and with no memory for large ones.
void allowingErrors(const std::function<void()> &body);

/// Imports a model, and prints its graphs.
void importAndPrint(const ModelBytes &model);

/// The same for a valid zip archive of these records.
void importRecords(const std::map<std::string, std::string_view> &records);

using Random = std::minstd_rand;

/// One of libFuzzer's own mutations.
std::string mutateBytes(std::string bytes);

/// Does LLVMFuzzerCustomMutator's work. Most mutations are left to `mutate`, which keeps the
/// format's structure.
size_t mutateWith(std::string (*mutate)(std::string_view, Random &), char *data, size_t size,
                  size_t maxSize, unsigned seed);

/// Changes one value of any JSON in `text`.
std::string mutateJson(std::string_view text, Random &random);

} // namespace fusejit::fuzz
