#pragma once

// Tensors in NumPy's and Hugging Face's file formats. Readers return contiguous tensors that own
// their memory. Writers take any strides, and leave a whole file or change nothing. Every failure
// is an Error that names the file.

#include "fusejit/Support/Tensor.h"

#include <filesystem>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace fusejit {

using NamedTensor = std::pair<std::string, Tensor>;

/// Reads format versions 1 to 3, in either byte order and either dimension order.
Tensor readNpy(const std::filesystem::path &path);
/// The format has no bfloat16.
void writeNpy(const std::filesystem::path &path, const Tensor &tensor);

/// Returns the tensors in the order of their data in the file.
std::vector<NamedTensor> readSafetensors(const std::filesystem::path &path);
/// Stores wider dtypes first, which aligns every tensor, and otherwise keeps the order.
void writeSafetensors(const std::filesystem::path &path, std::span<const NamedTensor> tensors);

} // namespace fusejit
