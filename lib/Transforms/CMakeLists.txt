fusejit_component(Transforms
  SOURCES
    Freeze.cpp
    Inline.cpp
    ObjectTracker.cpp
  USES IR)
