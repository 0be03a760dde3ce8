package builtin_test

// The tests cover every registered function, and so those defined there too.
import _ "lacuna/sqlplan/functions"
