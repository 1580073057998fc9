#include "src/codec/prefix_code.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <memory>

namespace ndwire {
namespace {

// Searches over states (placed, open): the likeliest `placed` symbols have
// their leaves, and the current level has `open` nodes left. The next step
// makes one of them a leaf, or splits them all into a new level.
class Search {
 public:
  // `tails[i]` is the probability of the symbols from rank i on.
  Search(const float* tails, int symbols, const CodeCharges& charges)
      : tails_(tails),
        symbols_(symbols),
        charges_(charges),
        costs_(std::make_unique_for_overwrite<float[]>((symbols + 1) *
                                                       (symbols + 1))) {
    Row(symbols)[0] = 0;
    for (int placed = symbols - 1; placed >= 0; --placed) {
      const int left = symbols - placed;
      const int widest = Widest(placed);
      float* const row = Row(placed);
      const float* const after_leaf = Row(placed + 1) - 1;
      row[0] = tails[placed] * charges.miss;
      std::fill(row + widest + 1, row + left, kNever);
      row[left] = 0;
      for (int open = widest; open > 0; --open) {
        // Only a few nodes are ever best split many ways.
        const float split = open > 4 ? BestSplit<3>(placed, open)
                                     : BestSplit<kMaxDigitBits>(placed, open);
        row[open] = std::min(after_leaf[open], split);
      }
    }
  }

  // Follows the best steps from the root.
  void Trace(PrefixCode& code) const {
    int placed = 0;
    int open = 1;
    while (open > 0 && placed < symbols_) {
      const bool splits = code.levels.empty() ||
                          Cost(placed, open) < Cost(placed + 1, open - 1);
      if (splits) {
        const float best = BestSplit<kMaxDigitBits>(placed, open);
        int bits = 1;
        while (SplitCost(placed, open, bits) > best) ++bits;
        code.levels.push_back({bits, 0});
        open <<= bits;
      } else {
        ++code.levels.back().leaves;
        ++placed;
        --open;
      }
    }
  }

 private:
  static constexpr float kNever = 1e30F;

  // With many more nodes than this, the next symbol's leaf would be far smaller
  // than its share, so such states are not searched.
  int Widest(int placed) const {
    const float share = tails_[placed] - tails_[placed + 1];
    const int left = symbols_ - placed - 1;
    const float bound = 1.5F * tails_[placed];
    return bound >= share * left
               ? left
               : std::min(left, static_cast<int>(bound / share) + 6);
  }

  float* Row(int placed) const { return &costs_[placed * (symbols_ + 1)]; }

  // Of the steps that remain.
  float Cost(int placed, int open) const {
    return Row(placed)[std::min(open, symbols_ - placed)];
  }

  float SplitCost(int placed, int open, int bits) const {
    const float each =
        charges_.visit + (open > 1 ? charges_.parents : 0) + bits;
    const float here = tails_[placed] * each + charges_.level;
    return open << bits > kMaxNodes ? kNever
                                    : here + Cost(placed, open << bits);
  }

  template <int kMostBits>
  float BestSplit(int placed, int open) const {
    float best = kNever;
    for (int bits = 1; bits <= kMostBits; ++bits) {
      best = std::min(best, SplitCost(placed, open, bits));
    }
    return best;
  }

  const float* tails_;
  int symbols_;
  CodeCharges charges_;
  std::unique_ptr<float[]> costs_;
};

}  // namespace

PrefixCode BuildPrefixCode(const std::array<float, 256>& weights,
                           CodeCharges charges, float& bits) {
  // Positive floats order as their bits do. Ties go to the lower symbol.
  std::array<uint64_t, 256> order;
  int count = 0;
  float total = 0;
  for (size_t symbol = 0; symbol < weights.size(); ++symbol) {
    if (weights[symbol] <= 0) continue;
    order[count++] = uint64_t{std::bit_cast<uint32_t>(weights[symbol])} << 8 |
                     (255 - symbol);
    total += weights[symbol];
  }
  std::sort(order.begin(), order.begin() + count, std::greater());

  PrefixCode code;
  code.symbols.resize(count);
  std::array<float, 257> tails;
  tails[count] = 0;
  for (int rank = count - 1; rank >= 0; --rank) {
    code.symbols[rank] = 255 - order[rank] % 256;
    tails[rank] = tails[rank + 1] + weights[code.symbols[rank]] / total;
  }

  do {
    code.levels.clear();
    Search(tails.data(), count, charges).Trace(code);
    charges.level = 2 * charges.level + 1e-5F;
  } while (code.levels.size() > kMaxLevels);

  int placed = 0;
  bits = 0;
  for (const Level& level : code.levels) {
    bits += tails[placed] * level.bits;
    std::sort(code.symbols.begin() + placed,
              code.symbols.begin() + placed + level.leaves);
    placed += level.leaves;
  }
  bits += tails[placed] * charges.miss;
  code.symbols.resize(placed);
  return code;
}

}  // namespace ndwire
