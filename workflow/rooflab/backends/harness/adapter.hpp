/* Presents the harness's arrays as C++ containers. No data is copied: a container is made to hold
 * the harness's own memory, so that guards, poison, restoring and flushing work as for a pointer.
 *
 * A holder has these members, of which only `get` is timed:
 *
 *   declare   once, when the shapes are known
 *   stage     before a stretch of calls, for every holder; then `fill`, for every holder
 *   get       the argument
 *   collect   after the stretch
 *
 * Containers are known by their members, so neither <vector> nor Eigen is included. C++11. */
namespace rooflab {

typedef struct rooflab_array array;
template <class T> using same = T;
template <class...> struct always { typedef void type; };

/* Room for an object that is never destroyed, since its memory may not be its own. */
template <class T> struct room {
    alignas(T) unsigned char bytes[sizeof(T)];
    T &operator*() { return *static_cast<T *>(static_cast<void *>(bytes)); }
};

enum kind { FLAT, NESTED, EIGEN };
template <kind K> using tag = std::integral_constant<kind, K>;
template <class T, class = void> struct vector_kind : tag<FLAT> {};
template <class T> struct vector_kind<T, typename always<typename T::value_type::allocator_type>::type> : tag<NESTED> {};
template <class T, class = void> struct kind_of : vector_kind<T> {};
template <class T> struct kind_of<T, typename always<typename T::PlainObject>::type> : tag<EIGEN> {};

/* The part of an array that one container holds. */
struct part {
    array *whole;
    const char *taken;
    int axis;
    long offset, bytes;

    char *data() const { return whole->data + offset; }
    long items() const { return whole->shape[axis]; }
    part item(long i) const { return {whole, taken, axis + 1, offset + i * (bytes / items()), bytes / items()}; }
    long count(long itemsize) const {
        if (bytes % itemsize) rooflab_misfit(whole, taken);
        return bytes / itemsize;
    }
    /* An Eigen vector takes an array of any shape. A matrix takes one axis as a column. */
    template <class T> long rows() const {
        if (T::RowsAtCompileTime == 1 && T::ColsAtCompileTime != 1) return 1;
        return T::ColsAtCompileTime == 1 || whole->rank != 2 ? whole->size : whole->shape[whole->is_column];
    }
    template <class T> long columns() const {
        if (T::RowsAtCompileTime == 1 && T::ColsAtCompileTime != 1) return whole->size;
        return T::ColsAtCompileTime == 1 || whole->rank != 2 ? 1 : whole->shape[!whole->is_column];
    }
};

/* Eigen's A(i, j) is the declared A[i, j], whichever order each is stored in. */
template <class T> void settle_order(const part &, tag<FLAT>) {}
template <class T> void settle_order(const part &, tag<NESTED>) {}
template <class T> void settle_order(const part &at, tag<EIGEN>) {
    long rows = at.rows<T>(), columns = at.columns<T>();
    long fixed_rows = T::RowsAtCompileTime, fixed_columns = T::ColsAtCompileTime;
    if ((fixed_rows > 0 && rows != fixed_rows) || (fixed_columns > 0 && columns != fixed_columns))
        rooflab_misfit(at.whole, at.taken);
    at.whole->is_transposed = rows > 1 && columns > 1 && bool(T::IsRowMajor) == bool(at.whole->is_column);
}

/* Calls visit(memory, part) for each row. False, if the container does not have the declared shape. */
template <class T, class V> bool walk(T &x, const part &at, V visit, tag<FLAT>) {
    if (long(x.size() * sizeof *x.data()) != at.bytes) return false;
    if (at.bytes) visit((char *)x.data(), at);
    return true;
}
template <class T, class V> bool walk(T &x, const part &at, V visit, tag<EIGEN>) {
    return x.rows() == at.rows<T>() && walk(x, at, visit, tag<FLAT>());
}
template <class T, class V> bool walk(T &x, const part &at, V visit, tag<NESTED>) {
    bool fits = at.axis < at.whole->rank && long(x.size()) == at.items();
    for (long i = 0; fits && i < at.items(); i++) fits = walk(x[i], at.item(i), visit, kind_of<typename T::value_type>());
    return fits;
}

template <class T> long bytes_in(T &x, tag<FLAT>) { return x.size() * sizeof *x.data(); }
template <class T> long bytes_in(T &x, tag<EIGEN>) { return bytes_in(x, tag<FLAT>()); }
template <class T> long bytes_in(T &x, tag<NESTED>) {
    long bytes = 0;
    for (auto &item : x) bytes += bytes_in(item, kind_of<typename T::value_type>());
    return bytes;
}

/* No container can adopt memory. So this overwrites the pointers of an empty one, and then asks it
 * for its data and size to see whether that worked. */
template <class T> void overwrite(T &x, const part &at, const long *words, unsigned count) {
    if (sizeof x != count * sizeof *words) rooflab_misfit(at.whole, at.taken);
    __builtin_memcpy((void *)&x, words, sizeof x < 3 * sizeof *words ? sizeof x : 3 * sizeof *words);
    __asm__ volatile("" ::: "memory");
    if ((char *)x.data() != at.data() || bytes_in(x, tag<FLAT>()) != at.bytes) rooflab_misfit(at.whole, at.taken);
}
template <class T> void lend(T &x, const part &at, tag<FLAT>) {
    long end = long(at.data()) + at.count(sizeof *x.data()) * sizeof *x.data();
    long words[] = {long(at.data()), end, end};
    if (at.bytes) overwrite(x, at, words, 3);
}
template <class T> void lend(T &x, const part &at, tag<EIGEN>) {
    bool has_rows = T::RowsAtCompileTime < 0, has_columns = T::ColsAtCompileTime < 0;
    long words[] = {long(at.data()), has_rows ? at.rows<T>() : at.columns<T>(), at.columns<T>()};
    if (at.bytes) overwrite(x, at, words, 1 + has_rows + has_columns);
    else x.resize(at.rows<T>(), at.columns<T>());
}
template <class T> void lend(T &x, const part &at, tag<NESTED>) {
    x.resize(at.items());
    for (long i = 0; i < at.items(); i++) lend(x[i], at.item(i), kind_of<typename T::value_type>());
}

template <class T> void evict_tables(T &, tag<FLAT>) {}
template <class T> void evict_tables(T &, tag<EIGEN>) {}
template <class T> void evict_tables(T &x, tag<NESTED>) {
    for (auto &item : x) evict_tables(item, kind_of<typename T::value_type>());
    rooflab_evict(x.data(), x.size() * sizeof *x.data());
}

template <class T> struct holder {
    typedef T type;
    part all;
    int index;

    void declare(int slot, const char *taken) {
        array *whole = rooflab_array(index = slot);
        all = {whole, taken, 0, 0, whole->size * whole->itemsize};
        settle_order<T>(all, kind_of<T>());
    }
    void stage() {}
    void collect() {}

    /* The harness's array gets the contents when every container has been read. */
    template <class C> void gather(C &x) {
        char *staged = rooflab_staging(all.whole);
        auto copy = [=](char *row, const part &at) { __builtin_memcpy(staged + at.offset, row, at.bytes); };
        if (!walk(x, all, copy, kind_of<C>())) rooflab_wrong_size(index, bytes_in(x, kind_of<C>()) / all.whole->itemsize);
        all.whole->is_staged = 1;
    }
};

/* std::array, a built-in array, or an Eigen matrix of fixed size. */
template <class T> struct fixed : holder<T> {
    T *object;
    void fill() {
        if (sizeof(T) != this->all.bytes) rooflab_misfit(this->all.whole, this->all.taken);
        object = static_cast<T *>(static_cast<void *>(this->all.data()));
    }
    T &get() { return *object; }
};

template <class T> struct span : holder<T> {
    room<T> object;
    void fill() {
        long count = this->all.count(sizeof(typename T::element_type));
        if (long(T::extent) >= 0 && long(T::extent) != count) rooflab_misfit(this->all.whole, this->all.taken);
        new (&*object) T(static_cast<typename T::pointer>(static_cast<void *>(this->all.data())), count);
    }
    T &get() { return *object; }
};

/* T is an Eigen::Map or an Eigen::Ref, and M is the Map that it can be made from. */
template <class T, class M> struct eigen_view : holder<T> {
    room<T> object;
    void fill() {
        const part &at = this->all;
        M map(static_cast<typename M::Scalar *>(static_cast<void *>(at.data())), at.rows<T>(), at.columns<T>());
        new (object.bytes) T(map);
    }
    T &get() { return *object; }
};

/* A vector or an Eigen matrix. The function may give it other memory, by a swap or an assignment.
 * From then on it keeps that, and the contents are copied in and out. */
template <class T> struct owner : holder<T> {
    room<T> object;
    char *lent;
    bool has_moved;

    bool is_in_place() {
        bool is_there = true;
        auto compare = [&](char *row, const part &at) { is_there &= row == at.data(); };
        return walk(*object, this->all, compare, kind_of<T>()) && is_there;
    }
    void stage() {
        const part &at = this->all;
        if (lent != at.data()) lend(*new (object.bytes) T(), at, kind_of<T>());
        lent = at.data();
        has_moved = !at.whole->is_scratch && !is_in_place();
        if (has_moved) __builtin_memcpy(rooflab_staging(at.whole), lent, at.bytes);
    }
    void fill() {
        auto copy = [](char *row, const part &at) {
            __builtin_memcpy(row, at.whole->staged + at.offset, at.bytes);
            rooflab_evict(row, at.bytes);
        };
        if (has_moved) walk(*object, this->all, copy, kind_of<T>());
        evict_tables(*object, kind_of<T>());
    }
    T &get() { return *object; }
    void collect() {
        if (is_in_place()) return;
        rooflab_note_replaced();
        if (!this->all.whole->is_scratch) this->gather(*object);
    }
};

/* An Eigen expression that a function returns is evaluated in the call, as its caller would. */
template <class T, class = void> struct evaluated { typedef T type; };
template <class T> struct evaluated<T, typename always<typename T::PlainObject>::type> { typedef typename T::PlainObject type; };

/* A returned container. Freeing the last one is a part of each call's cost. */
template <class R, class T = typename evaluated<typename std::decay<R>::type>::type> struct result : holder<T> {
    room<T> object;
    bool is_made;

    void fill() {
        if (!is_made) new (object.bytes) T();
        is_made = true;
    }
    void *vacate() {
        (*object).~T();
        return object.bytes;
    }
    /* The next result may get the same memory, where these values would hide a partial write. */
    void collect() {
        this->gather(*object);
        walk(*object, this->all, [](char *row, const part &at) { __builtin_memset(row, 0xff, at.bytes); }, kind_of<T>());
    }
};

}  // namespace rooflab
