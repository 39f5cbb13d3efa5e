#include "Origin.h"

#include "fusejit/Support/Check.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>

namespace fusejit {
namespace {

namespace fs = std::filesystem;

bool isWithin(const fs::path &file, const fs::path &folder) {
  return !folder.empty() && std::ranges::mismatch(folder, file).in1 == folder.end();
}

} // namespace

fs::path Origin::locate(std::string_view location) const {
  fs::path relative(location);
  if (relative.empty() || relative.is_absolute() || location.contains('\0') ||
      std::ranges::contains(relative, ".."))
    fail("the path must be relative, without '..'");
  if (path.empty())
    fail("a model that is loaded from memory needs an origin, beside which this file lies");
  std::error_code error;
  fs::path folder = fs::absolute(path, error).parent_path();
  fs::path file = fs::canonical(folder / relative, error);
  if (error)
    fail("cannot read the file: {}; it belongs beside the model", error.message());
  // A download cache keeps a model's files as links into one other folder. So a link may also lead
  // to where the model's own file really is.
  if (!isWithin(file, fs::canonical(folder, error)) &&
      file.parent_path() != fs::canonical(path, error).parent_path())
    fail("the path leads out of the model's folder");
  if (!fs::is_regular_file(file, error))
    fail("cannot read the file: it is not a regular file");
  // Unpacking an archive can link any file into a folder, and nothing tells where its other name
  // is.
  if (fs::hard_link_count(file, error) != 1)
    fail("the file has several hard links, so it may be one from outside the model's folder; "
         "replace it with a copy");
  provenance.companions.emplace(location);
  return file;
}

void Origin::record(std::string_view bytes) const {
  provenance.digest = XXH3_64bits_withSeed(bytes.data(), bytes.size(), provenance.digest);
}

void Origin::record(const Tensor &tensor) const {
  record(describe(tensor));
  record(std::string_view(tensor.as<char>(), checkedByteSize(tensor.dtype, tensor.sizes)));
}

} // namespace fusejit
