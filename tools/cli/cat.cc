#include <string>

#include "absl/strings/str_format.h"
#include "base.h"
#include "commands.h"
#include "ndwire/access.h"
#include "ndwire/ndwire.h"
#include "print_tensor.h"
#include "report.h"
#include "selection.h"

namespace ndwire::cli {
namespace {

absl::StatusOr<Tensor> ReadSelection(const Reader& reader,
                                     const std::string& text) {
  // A name may have brackets of its own.
  const absl::StatusOr<bool> whole = Contains(reader, text);
  if (!whole.ok()) return whole.status();
  absl::StatusOr<Selection> selection =
      *whole ? Selection{text} : ParseSelection(text);
  if (!selection.ok()) return selection.status();
  std::string& name = selection->name;
  if (name.empty() && reader.size() == 1) {
    const absl::StatusOr<ArrayInfo> only = reader.Info(size_t{0});
    if (!only.ok()) return only.status();
    name = only->name;
  } else if (name.empty() && !Contains(reader, name).value_or(true)) {
    return absl::InvalidArgumentError(
        absl::StrFormat("the file has %s; name one, as ndwire ls lists them",
                        FormatCount(reader.size(), "array")));
  }
  return ReadSlice(reader, name, selection->subscripts);
}

}  // namespace

int RunCat(const std::string& path, const std::string& selection,
           const std::vector<std::string>& bases) {
  const absl::StatusOr<Reader> reader = OpenWithBase(path, bases);
  if (!reader.ok()) return Fail(reader.status());
  const absl::StatusOr<Tensor> tensor = ReadSelection(*reader, selection);
  return tensor.ok() ? PrintTensor(*tensor) : Fail(tensor.status());
}

}  // namespace ndwire::cli
