// Runs the static constructors that `constructors.ld` has held back.
#include <utility>

extern "C" void (*mi_constructors_begin[])(), (*mi_constructors_end[])();

namespace mi {

void startLlvm() {
  static bool isStarted;
  if (!std::exchange(isStarted, true))
    for (auto *constructor = mi_constructors_begin; constructor != mi_constructors_end; constructor++)
      (*constructor)();
}

} // namespace mi
