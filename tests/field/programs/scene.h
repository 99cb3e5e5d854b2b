// For programs that play the scene that their first argument names.
#pragma once

#include <string.h>

#include "tests/programs/common.h"

enum { kSceneMs = 60 };

struct Scene {
  const char* name;
  void (*play)(void);
};

#define SCENE(function) {#function, function}

INLINE void Check(int condition, const char* what) {
  if (condition) return;
  perror(what);
  exit(1);
}

// `scenes` ends with an empty one.
INLINE void Play(const struct Scene* scenes, const char* name) {
  while (scenes->name && strcmp(scenes->name, name) != 0) ++scenes;
  if (!scenes->name) exit(2);
  scenes->play();
}
