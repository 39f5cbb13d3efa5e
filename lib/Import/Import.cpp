// Tells a file's format from its contents, and hands it to that format's importer.

#include "fusejit/Import/Import.h"

#include "Export/ExportImporter.h"
#include "Onnx/OnnxImporter.h"
#include "Text/TextImporter.h"
#include "TorchScript/ArchiveImporter.h"
#include "fusejit/IR/Text.h"
#include "fusejit/IR/Verifier.h"
#include "fusejit/Support/OutOfMemory.h"
#include "fusejit/Support/WeightArena.h"

#include <algorithm>
#include <fstream>

namespace fusejit {
namespace {

using namespace std::string_view_literals;

/// Enough for any signature, and for the comments at the head of text IR.
constexpr size_t headBytes = 1 << 20;

/// A format that is often mistaken for a model's, and the bytes that give it away.
struct Signature {
  size_t offset;
  std::string_view bytes;
  std::string_view description;
};

constexpr Signature foreignFormats[] = {
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "GGUF", "a GGUF file"},
    {0, "\x89HDF", "an HDF5 file"},
    {0, "\x1f\x8b", "a gzip file"},
    {0, "version https://git-lfs",
     "a Git LFS pointer, whose contents were not fetched (run 'git lfs pull' in its repository)"},
    {0, "\xff\xfe", "UTF-16 text"},
    {4, "PTMF", "a PyTorch Mobile flatbuffer"},
    {4, "TFL3", "a TensorFlow Lite model"},
    {4, "\0\0\0\0{"sv, "a safetensors file, which holds weights but no code"},
    {0, "\x80\x02\x8a\x0a", "a checkpoint from torch.save, which holds weights but no code"},
};

std::string_view describeForeign(std::string_view head) {
  if (head.empty())
    return "empty";
  for (const Signature &format : foreignFormats)
    if (head.substr(std::min(format.offset, head.size())).starts_with(format.bytes))
      return format.description;
  bool isPickle = head.size() > 1 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5;
  return isPickle ? "a Python pickle" : "in an unknown format";
}

std::string readStart(const std::filesystem::path &path, size_t limit) {
  std::error_code error;
  if (std::filesystem::is_directory(path, error))
    fail("this is a folder, not a model's file");
  uintmax_t size = std::filesystem::file_size(path, error);
  if (error)
    fail("cannot read the file: {}", error.message());
  std::string bytes(std::min<uintmax_t>(size, limit), '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes)))
    fail("cannot read the file: {}", std::generic_category().message(errno));
  return bytes;
}

Program importZip(const Archive &archive, const Origin &origin) {
  origin.record(archive.listing());
  if (archive.has("byteorder") && archive.read("byteorder") != "little")
    fail("big-endian archives are not supported");
  Program program =
      pt2::isPackage(archive) ? pt2::importPackage(archive) : torchscript::importArchive(archive);
  for (const std::string &name : archive.namesIn("extra/"))
    program.extraFiles[name] = archive.read("extra/" + name);
  return program;
}

Program importUnverified(const Origin &origin, const ModelBytes *memory) {
  std::string head =
      memory ? std::string(memory->bytes.substr(0, headBytes)) : readStart(origin.path, headBytes);
  if (memory && !memory->weights.empty() && !startsLikeGraph(head))
    fail("only text IR takes separate weights");
  if (head.starts_with("PK"))
    return importZip(memory ? Archive(std::span(memory->bytes)) : Archive(origin.path), origin);
  if (bool isOnnx = onnx::startsLikeModel(head); isOnnx || startsLikeGraph(head)) {
    std::string contents = memory ? "" : readStart(origin.path, std::string::npos);
    std::string_view bytes = memory ? memory->bytes : contents;
    origin.record(bytes);
    return isOnnx ? onnx::importModel(bytes, origin)
                  : importText(bytes, origin, memory ? memory->weights : NamedWeights());
  }
  fail("the file is {}; expected an ONNX model, an archive from torch.export.save or "
       "torch.jit.save, or text IR that starts with 'graph('",
       describeForeign(head));
}

} // namespace

Program importModel(const std::filesystem::path &path) {
  Provenance unused;
  return importModel(path, nullptr, unused);
}

Program importModel(const std::filesystem::path &path, const ModelBytes *memory,
                    Provenance &provenance) {
  return atEntryPoint(path.string(), [&] {
    WeightArena arena;
    AllocatorScope scope(arena.allocator());
    Program program = importUnverified({memory ? memory->origin : path, provenance}, memory);
    for (const auto &[name, function] : program.functions)
      if (std::optional<std::string> fault = findFault(*function.graph))
        fail("{} is not a valid graph: {}", name, *fault);
    return program;
  });
}

} // namespace fusejit
