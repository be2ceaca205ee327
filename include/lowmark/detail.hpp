/* The private parts of lowmark.hpp: ownership, outputs, and callbacks that may throw. */
#ifndef LOWMARK_DETAIL_HPP
#define LOWMARK_DETAIL_HPP

#include <algorithm>
#include <chrono>
#include <exception>
#include <lowmark/position.h>
#include <lowmark/status.h>
#include <optional>
#include <utility>

namespace lowmark
{

template <class T> struct result;

namespace detail
{

template <class Raw, void (*Free)(Raw *)> class owner
{
public:
    owner() noexcept = default;
    explicit owner(Raw *adopted) noexcept : raw_(adopted) {}
    owner(owner &&other) noexcept : raw_(other.release()) {}
    owner &operator=(owner &&other) noexcept
    {
        reset(other.release());
        return *this;
    }
    ~owner() { reset(); }

    Raw *get() const noexcept { return raw_; }
    Raw *release() noexcept { return std::exchange(raw_, nullptr); }
    void reset(Raw *adopted = nullptr) noexcept
    {
        if (Raw *const old = std::exchange(raw_, adopted))
            Free(old);
    }
    explicit operator bool() const noexcept { return raw_ != nullptr; }

private:
    Raw *raw_ = nullptr;
};

/* Calls a function whose last parameter is an output of type Raw. */
template <class T, class Raw = T, class Function, class... Args>
result<T> output(Function function, Args... args) noexcept
{
    Raw raw{};
    const lmk_status status = function(args..., &raw);
    return {status, T(raw)};
}

/* The same, where the output is a C object for T to own. */
template <class T, class... Args> result<T> owned(Args... args) noexcept
{
    return output<T, decltype(T().get())>(args...);
}

/* A callback on its way through C. It keeps the first exception, and is not called after that. */
template <class Callback> struct guarded {
    Callback &callback;
    std::exception_ptr thrown = nullptr;

    template <class Result, class... Args> Result call(Result if_thrown, Args &&...args) noexcept
    {
#ifdef __cpp_exceptions
        try {
            return thrown ? if_thrown : Result{callback(std::forward<Args>(args)...)};
        } catch (...) {
            thrown = std::current_exception();
            return if_thrown;
        }
#else
        (void)if_thrown;
        return Result{callback(std::forward<Args>(args)...)};
#endif
    }

    void rethrow() const
    {
        if (thrown)
            std::rethrow_exception(thrown);
    }
};

inline const lmk_pos *or_null(const std::optional<lmk_pos> &pos) noexcept
{
    return pos ? &*pos : nullptr;
}

constexpr int64_t timeout_ns(std::chrono::nanoseconds timeout) noexcept
{
    return timeout == std::chrono::nanoseconds::max() ? -1 : std::max<int64_t>(timeout.count(), 0);
}

} // namespace detail

} // namespace lowmark

#endif
