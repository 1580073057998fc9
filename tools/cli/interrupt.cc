#include "interrupt.h"

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace ndwire::cli {
namespace {

std::atomic<int> deferred = 0;

}  // namespace

void DeferInterrupts() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action = {};
    sigaction(number, nullptr, &action);
    if (action.sa_handler == SIG_IGN) continue;  // As under nohup.
    action.sa_handler = [](int caught) { deferred = caught; };
    action.sa_flags = SA_RESETHAND;
    sigaction(number, &action, nullptr);
  }
}

bool Interrupted() { return deferred != 0; }

void DeliverInterrupt() {
  if (Interrupted()) std::raise(deferred);
}

}  // namespace ndwire::cli
