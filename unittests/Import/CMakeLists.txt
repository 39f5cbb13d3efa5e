fusejit_unittest(Import
  USES Import Transforms
  LINKS ${ZIP_LIBRARY}
  SOURCES
    ArchiveTest.cpp
    FlattenTest.cpp
    ModelFiles.cpp
    SourceTest.cpp
    TextImportTest.cpp
)
