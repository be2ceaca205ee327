/* A cursor's acknowledged ranges in Boost.ICL's interval_set, under a mutex. */
#include "baselines/baselines.h"

#include <boost/icl/interval_set.hpp>
#include <boost/icl/right_open_interval.hpp>
#include <mutex>

namespace
{

// Bounds that are fixed by the type are faster and smaller than ICL's default.
using Interval = boost::icl::right_open_interval<pos_key>;

struct Cursor {
    std::mutex mutex;
    pos_key position = 0;
    boost::icl::interval_set<pos_key, std::less, Interval> acked;
};

} // namespace

void *intervals_create(lmk_pos at)
{
    auto *cursor = new Cursor;
    cursor->position = key_of(at);
    return cursor;
}

void intervals_destroy(void *cursor)
{
    delete static_cast<Cursor *>(cursor);
}

void intervals_ack(void *cursor, lmk_range range)
{
    Cursor &self = *static_cast<Cursor *>(cursor);
    std::lock_guard<std::mutex> guard(self.mutex);
    if (key_of(range.to) <= self.position)
        return;
    self.acked.add(Interval(key_of(range.from), key_of(range.to)));
    if (!self.acked.empty() && self.acked.begin()->lower() <= self.position) {
        self.position = self.acked.begin()->upper();
        self.acked.erase(self.acked.begin());
    }
}

size_t intervals_holes(void *cursor, lmk_range *holes)
{
    const Cursor &self = *static_cast<Cursor *>(cursor);
    size_t count = 0;
    pos_key from = self.position;
    for (const Interval &done : self.acked) {
        holes[count++] = {pos_of(from), pos_of(done.lower())};
        from = done.upper();
    }
    return count;
}
