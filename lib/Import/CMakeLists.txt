find_library(ZIP_LIBRARY zip REQUIRED)
find_library(DEFLATE_LIBRARY deflate REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

fusejit_component(Import
  SOURCES
    Archive.cpp
    Budget.cpp
    Export/ExportImporter.cpp
    Export/Guards.cpp
    Export/HigherOrderOps.cpp
    Export/Records.cpp
    Export/Signature.cpp
    Export/Translator.cpp
    Import.cpp
    InputChecks.cpp
    NodeWriter.cpp
    Onnx/ControlFlow.cpp
    Onnx/OnnxImporter.cpp
    Onnx/Ops.cpp
    Onnx/Proto.cpp
    Onnx/Tensors.cpp
    Onnx/Translator.cpp
    Origin.cpp
    Storage.cpp
    Text/TextImporter.cpp
    TorchScript/ArchiveImporter.cpp
    TorchScript/DataLoader.cpp
    TorchScript/DebugRecords.cpp
    TorchScript/EmitCalls.cpp
    TorchScript/EmitExpressions.cpp
    TorchScript/EmitStatements.cpp
    TorchScript/Pickle.cpp
    TorchScript/SourceLibrary.cpp
    TorchScript/SourceParser.cpp
    TorchScript/Upgraders.cpp
  USES IR
  LINKS ${ZIP_LIBRARY} ${DEFLATE_LIBRARY})
target_include_directories(fusejitImport SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
