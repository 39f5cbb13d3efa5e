find_library(ZIP_LIBRARY zip REQUIRED)

fusejit_component(Import
  SOURCES
    Import.cpp
    Text/TextImporter.cpp
    TorchScript/Archive.cpp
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
  LINKS ${ZIP_LIBRARY})
