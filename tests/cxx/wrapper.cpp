/*
 * Makes each call of lowmark.hpp. It needs no test library, so that `make check-install` can build
 * it against each install. It writes a file in the current folder.
 */
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <lowmark/lowmark.hpp>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

#define CHECK(...) check(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __LINE__)

using namespace std::chrono_literals;

static void check(bool holds, const char *text, int line)
{
    if (!holds) {
        std::fprintf(stderr, "wrapper.cpp:%d: %s does not hold\n", line, text);
        std::_Exit(EXIT_FAILURE);
    }
}

template <class T> static T must(lowmark::result<T> result)
{
    CHECK(result);
    return std::move(result.value);
}

static constexpr lmk_pos at(uint64_t offset)
{
    return {1, offset};
}

constexpr lmk_pos one{1, 1};
static_assert(at(9) < lmk_pos{2, 0} && one < at(2) && !(one < at(1)) && at(2) > one);
static_assert(one == at(1) && one != at(2) && one != lmk_pos{2, 1});
static_assert(one <= at(1) && one >= at(1) && !(at(2) <= one) && !(one >= at(2)));
static_assert(lowmark::sized<lmk_set_options>().size == sizeof(lmk_set_options));
static_assert(!std::is_copy_constructible_v<lowmark::set> &&
              !std::is_move_constructible_v<lowmark::pin>);
static_assert(std::is_nothrow_move_assignable_v<lowmark::cursor> &&
              sizeof(lowmark::cursor) == sizeof(void *));

/* Cursors "a", "b" and "c" at offsets 10, 20 and 30. */
static lowmark::set
three_cursors(const lmk_set_options &options = lowmark::sized<lmk_set_options>())
{
    lowmark::set set = must(lowmark::set::create(options));
    uint64_t offset = 0;
    for (const char *name : {"a", "b", "c"})
        CHECK(set.add(name, at(offset += 10)));
    return set;
}

static std::string image_of(const lowmark::set &set)
{
    std::string image;
    CHECK(must(set.save([&](const void *bytes, size_t size) {
              image.append(static_cast<const char *>(bytes), size);
              return true;
          })) == set.floor());
    return image;
}

static void handles_own_their_cursor()
{
    int data = 0;
    auto count_release = [](void *released) { ++*static_cast<int *>(released); };
    auto options = lowmark::sized<lmk_set_options>();
    lowmark::release_data_with(options, count_release);
    lowmark::set set = must(lowmark::set::create(options));

    lowmark::cursor first = must(set.add(nullptr, std::nullopt, &data)), second = first;
    CHECK(first.data() == &data && first.position().status == LMK_UNTRACKED);
    first = std::move(second);
    second = first;
    first.reset();
    CHECK(set.size() == 1 && data == 0 && !first && first.advance(at(1)) == LMK_INVALID);
    second = {};
    CHECK(set.size() == 0 && data == 1);

    first = must(set.add("kept", at(1), &data));
    set = {};
    CHECK(first.advance(at(2)) == LMK_REMOVED && set.find("kept").status == LMK_INVALID);
    first.reset();
    CHECK(data == 2);
}

static void queries_answer()
{
    const lowmark::set set = three_cursors();
    lmk_pos pos{};
    CHECK(std::strcmp(must(set.slowest_cursor(&pos)).name(), "a") == 0 && pos == at(10));
    CHECK(must(set.slowest()) == at(10) && must(set.nth_slowest(2)) == at(30));
    CHECK(must(set.nth_fastest(2)) == at(10) && set.nth_fastest(3).status == LMK_TOO_FEW);
    CHECK(set.count_at_or_before(at(25)) == 2 && must(set.find("c")).rank() == 3);
    CHECK(must(set.get_stats()).tracked == 3);

    const auto listed = set.list(1, SIZE_MAX);
    CHECK(listed.size() == 2 && listed[0].state.pos == at(20) && *listed[1].cursor.name() == 'c');
    std::vector<lowmark::cursor> kept;
    set.each([&](const lowmark::cursor &cursor) {
        kept.push_back(cursor);
        return kept.size() < 2;
    });
    CHECK(kept.size() == 2 && kept[0].name()[0] != kept[1].name()[0]);
    CHECK(set.remove("a") == LMK_OK && set.evict_before(at(25)) == 1);
    CHECK(set.raise_floor(at(99)) == at(30) && set.floor() == at(30));
}

static void cursors_move()
{
    const lowmark::set set = three_cursors();
    const lowmark::cursor a = must(set.find("a"));
    const uint64_t former = must(a.position()).generation;
    auto [pos, generation] = must(a.take_over());
    CHECK(pos == at(10) && a.advance_if(former, at(11)) == LMK_CHANGED);
    CHECK(a.advance_if(generation, at(11)) == LMK_OK && a.advance(at(10)) == LMK_BACKWARD);

    lmk_range gaps[3];
    CHECK(a.ack(generation, {at(13), at(15)}) == LMK_OK &&
          a.unacked({at(0), at(20)}, gaps, 3) == 2);
    CHECK(gaps[0].from == at(11) && gaps[0].to == at(13) && gaps[1].from == at(15));
    CHECK(a.seek(at(8)) == LMK_OK && a.seek_if(generation, at(7)) == LMK_CHANGED);
    generation = must(a.position()).generation;
    CHECK(a.seek_if(generation, at(7)) == LMK_OK && a.evict_if({at(7), generation}) == LMK_OK);

    const auto stopped = a.position();
    CHECK(stopped.status == LMK_EVICTED && stopped.value.pos == at(7));
    set.raise_floor(at(9));
    generation = stopped.value.generation;
    CHECK(must(a.rejoin_if(generation, at(0))) == at(9) && must(a.rejoin(at(12))) == at(12));
    CHECK(a.remove_if(stopped.value) == LMK_CHANGED && a.remove_if(must(a.position())) == LMK_OK);
    const lowmark::cursor b = must(set.find("b"));
    CHECK(b.untrack() == LMK_OK && b.rank() == 0 && b.remove() == LMK_OK && set.size() == 1);
}

static void pins_end_with_their_scope()
{
    const lowmark::set set = must(lowmark::set::create());
    const lowmark::pinner pinner = must(lowmark::pinner::create(set));
    {
        lowmark::pin pin(pinner), refused(pinner);
        CHECK(pin.at(at(5)) == LMK_OK && pin && pin.at(at(6)) == LMK_INVALID);
        CHECK(set.raise_floor(at(9)) == at(5) && refused.at(at(4)) == LMK_BELOW_FLOOR && !refused);
        pin.unpin();
        CHECK(pin.at(at(7)) == LMK_OK && must(set.oldest_pin()) == at(7));
    }
    CHECK(set.oldest_pin().status == LMK_TOO_FEW);
}

static void watches_own_their_callback()
{
    const lowmark::set set = three_cursors();
    const lowmark::cursor a = must(set.find("a"));
    const auto wakes = std::make_shared<int>(0);
    lowmark::watch watch = must(lowmark::watch::create(set, [wakes] { ++*wakes; }));
    CHECK(watch.wait(at(15), 2, 0s) == LMK_OK && watch.wait(at(15), 3, -1ms) == LMK_TIMEOUT);
    CHECK(a.advance(at(15)) == LMK_OK && *wakes == 1 && wakes.use_count() == 2);
    watch = must(lowmark::watch::create(set));
    watch.cancel();
    CHECK(wakes.use_count() == 1 && watch.wait(at(16), 0, lowmark::forever) == LMK_INTERRUPTED);

    CHECK(set.wait_reached(at(16), 1ms) == LMK_TIMEOUT);
    std::thread reader([&] {
        std::this_thread::sleep_for(5ms);
        CHECK(a.advance(at(16)) == LMK_OK);
    });
    CHECK(set.wait_reached(at(16), lowmark::forever) == LMK_OK);
    reader.join();
    set.interrupt();
    CHECK(set.wait_reached(at(17), lowmark::forever) == LMK_INTERRUPTED);
}

static void images_load()
{
    const std::string image = image_of(three_cursors());
    CHECK(three_cursors().save([](const void *, size_t) { return false; }).status == LMK_FAILED);
    CHECK(lowmark::set::load(image.data(), image.size() - 1, std::nullopt).status == LMK_FORMAT);

    int data[3] = {};
    size_t moved_back = 0;
    const lowmark::set set = must(lowmark::set::load(
        image.data(), image.size(), at(25), &moved_back, lowmark::sized<lmk_set_options>(),
        [&](const char *name) { return &data[*name - 'a']; }));
    CHECK(moved_back == 1 && must(set.nth_fastest(0)) == at(25) &&
          must(set.find("b")).data() == &data[1]);
}

static void tables_are_shared()
{
    const std::string path = "wrapper-" + std::to_string(getpid());
    const lowmark::shm table = must(lowmark::shm::open(path.c_str())),
                       other = must(lowmark::shm::open(path.c_str()));
    lowmark::shm_reader reader = must(table.join("reader", at(5)));
    lmk_shm_info info;
    CHECK(reader.advance(at(7)) == LMK_OK && reader.seek(at(6)) == LMK_OK);
    CHECK(other.raise_floor(at(9)) == at(6) && other.list(&info, 1) == 1 && info.pos == at(6));
    reader = must(table.join(nullptr, at(7)));
    CHECK(other.evict_before(at(8)) == 1 && reader.untrack() == LMK_EVICTED &&
          table.floor() == at(6));
    std::remove(path.c_str());
}

#ifdef __cpp_exceptions
[[noreturn]] static void throw_seven()
{
    std::rethrow_exception(std::make_exception_ptr(7));
}

template <class Call> static bool throws_seven(Call call)
{
    try {
        call();
    } catch (int thrown) {
        return thrown == 7;
    }
    return false;
}

/* If one unwound through C, the set would keep the walk's or the save's memory. */
static void exceptions_wait_for_c_to_return()
{
    static long blocks = 0;
    int calls = 0, released = 0;
    auto count_release = [&](void *) { released++; };
    auto options = lowmark::sized<lmk_set_options>();
    lowmark::release_data_with(options, count_release);
    options.allocate = [](void *, size_t size, size_t alignment) {
        blocks++;
        return std::aligned_alloc(alignment, (size + alignment - 1) / alignment * alignment);
    };
    options.deallocate = [](void *, void *block, size_t, size_t) {
        blocks--;
        std::free(block);
    };

    lowmark::set set = three_cursors(options);
    const std::string image = image_of(set);
    const auto fail = [&](auto &&...) -> bool {
        calls++;
        throw_seven();
    };
    CHECK(throws_seven([&] { set.each(fail); }) && std::exchange(calls, 0) == 1);
    CHECK(throws_seven([&] { (void)set.save(fail); }) && std::exchange(calls, 0) == 1);
    const auto fail_second = [&](const char *) {
        if (++calls == 2)
            throw_seven();
        return &calls;
    };
    CHECK(throws_seven([&] {
        (void)lowmark::set::load(image.data(), image.size(), std::nullopt, nullptr, options,
                                 fail_second);
    }));
    set.reset();
    CHECK(calls == 2 && released == 1 && blocks == 0);
}

static void a_throwing_wake_ends_the_program()
{
    const pid_t child = fork();
    if (child == 0) {
        std::set_terminate([] { std::_Exit(42); });
        const lowmark::set set = three_cursors();
        const lowmark::watch watch = must(lowmark::watch::create(set, [] { throw_seven(); }));
        CHECK(watch.wait(at(15), 0, 0s) == LMK_TIMEOUT);
        /* The C call, since cursor::advance is noexcept and would end the program by itself. */
        std::_Exit(throws_seven([&] { lmk_cursor_advance(must(set.find("a")).get(), at(15)); }));
    }
    int status = 0;
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 42);
}
#endif

int main()
{
    handles_own_their_cursor();
    queries_answer();
    cursors_move();
    pins_end_with_their_scope();
    watches_own_their_callback();
    images_load();
    tables_are_shared();
#ifdef __cpp_exceptions
    exceptions_wait_for_c_to_return();
    a_throwing_wake_ends_the_program();
#endif
    std::puts("lowmark.hpp: passed");
}
