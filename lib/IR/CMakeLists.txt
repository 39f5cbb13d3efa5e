fusejit_component(IR
  SOURCES
    Evaluator.cpp
    Graph.cpp
    Index.cpp
    IndexSimplify.cpp
    Node.cpp
    Placement.cpp
    PrimitiveVerifier.cpp
    Primitives.cpp
    Printer.cpp
    ScalarOp.cpp
    Spelling.cpp
    Type.cpp
    Verifier.cpp
  USES Support)
