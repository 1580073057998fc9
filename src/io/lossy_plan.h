// Deciding which arrays a lossy spec applies to, and how they are cut.

#ifndef NDWIRE_SRC_IO_LOSSY_PLAN_H_
#define NDWIRE_SRC_IO_LOSSY_PLAN_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "ndwire/reader.h"
#include "src/codec/codec.h"

namespace ndwire {

// Remembers its choices, so that the user can be told.
class LossyChoices {
 public:
  // The array is all that is written, so the spec is plainly meant for it.
  void ExpectOneArray() { alone_ = true; }

  // The codec that an array gets if `asked` is lossy: that, or else `auto`.
  Codec Choose(const Codec& asked, bool by_rule, const ArrayInfo& info);
  // Tied arrays share one codec. InvalidArgument if `target` is quantized, and
  // a rule gives `name` another codec.
  absl::Status CheckTie(const Codec& asked, bool by_rule,
                        const std::string& name, const std::string& target);
  void NoteQuantizedAgain(const ArrayInfo& info) { again_.Add(info.name); }

  std::vector<std::string> Notes() const;

 private:
  struct Tally {
    void Add(const std::string& name) {
      if (count++ == 0) first = name;
    }

    uint64_t count = 0;
    std::string first;
  };

  bool alone_ = false;
  std::map<std::string, Codec> quantized_;
  Tally ties_;
  Tally other_types_;
  Tally vectors_;
  Tally again_;
};

// Gives an array the order and the chunks that a lossy codec needs or does best
// with. A chunk shape that it has already is kept as far as possible.
void FitLayout(const Codec& codec, ArrayInfo& info);

}  // namespace ndwire

#endif  // NDWIRE_SRC_IO_LOSSY_PLAN_H_
