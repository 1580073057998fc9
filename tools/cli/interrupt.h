#ifndef NDWIRE_TOOLS_CLI_INTERRUPT_H_
#define NDWIRE_TOOLS_CLI_INTERRUPT_H_

namespace ndwire::cli {

// Makes the first Ctrl-C, SIGTERM or SIGHUP only set Interrupted(), so that the
// work can stop and clean up. A second one ends the process at once.
void DeferInterrupts();
bool Interrupted();

// Ends the process by the deferred signal, if one came, so that the shell stops
// the script or loop that ran it.
void DeliverInterrupt();

}  // namespace ndwire::cli

#endif  // NDWIRE_TOOLS_CLI_INTERRUPT_H_
