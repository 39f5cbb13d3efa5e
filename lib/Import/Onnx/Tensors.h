#pragma once

#include "../Budget.h"
#include "../Origin.h"
#include "Proto.h"

#include <filesystem>
#include <unordered_map>

namespace fusejit::onnx {

/// The dtype of ONNX's element type, if fusejit has it.
std::optional<DType> findDType(int64_t elementType);
/// The same, or an Error that names the type.
DType dtypeOf(int64_t elementType);
/// Whether tensors of this type load as 8-bit integers, though theirs have 2 or 4 bits.
bool isWidened(int64_t elementType);

/// Decodes a model's tensors, each once, into memory of their own.
class TensorLoader {
public:
  /// External data must lie within the folder of `origin`.
  explicit TensorLoader(const Origin &origin) : origin(origin) {}
  const Tensor &load(const TensorProto &proto);

private:
  Tensor loadDense(const TensorProto &proto);
  Tensor loadSparse(const TensorProto &proto);
  Tensor readExternal(const std::map<std::string_view, std::string_view> &entries, DType dtype,
                      const Dims &sizes);

  const Origin &origin;
  std::unordered_map<const char *, Tensor> loaded;
  int64_t sparseBytes = 0;
  /// Any number of tensors can name the same bytes.
  Budget externalBytes{"the external data"};
  std::set<std::filesystem::path> externalFiles;
};

} // namespace fusejit::onnx
