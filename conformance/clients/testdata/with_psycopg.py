import threading
import unittest

import psycopg
from psycopg.types import TypeInfo
from psycopg.types.json import Jsonb

from common import HISTORY_ANSWER, HISTORY_ARGUMENTS, START, URL, VALUES


class Psycopg(unittest.TestCase):
    def setUp(self):
        self.conn = psycopg.connect(URL)
        self.addCleanup(self.conn.close)  # which rolls back

    def count(self, table):
        return self.conn.execute(f"SELECT count(*) FROM {table}").fetchone()[0]

    def test_history(self):
        query = "SELECT freezer, temp FROM temps WHERE temp > %s WITH HISTORY %s ENDING %s ORDER BY freezer"
        for run in range(10):  # the driver prepares it after five
            rows = self.conn.execute(query, HISTORY_ARGUMENTS, binary=run % 2 == 1).fetchall()
            self.assertEqual([row[:3] for row in rows], HISTORY_ANSWER)
            self.assertEqual(rows[1][4][0]["channel"], {"freezer": 2})

    def test_values(self):
        for sql_type, value in VALUES:
            for placeholder, binary in (("%t", False), ("%b", True)):
                with self.subTest(sql_type, binary=binary), self.conn.transaction():
                    row = self.conn.execute(f"SELECT {placeholder}::{sql_type}", [value], binary=binary).fetchone()
                    self.assertEqual(row, (value,))
        self.assertEqual(self.conn.execute("SELECT %b -> 'a'", [Jsonb({"a": [1]})]).fetchone(), ([1],))

    def test_type_lookup(self):
        info = TypeInfo.fetch(self.conn, "jsonb")
        self.assertEqual((info.oid, info.array_oid), (3802, 3807))

    def test_server_side_cursor(self):
        with self.conn.cursor("numbers") as cursor:
            cursor.itersize = 300
            cursor.execute("SELECT n FROM generate_series(1, %s) n", [1000])
            self.assertEqual([n for (n,) in cursor], list(range(1, 1001)))

    def test_pipeline_recovers(self):
        insert = "INSERT INTO sites (id, name) VALUES (%s, %s)"
        self.conn.cursor().executemany(insert, [(i, str(i)) for i in range(2, 102)])
        with self.assertRaises(psycopg.errors.UniqueViolation) as caught, self.conn.transaction(), self.conn.pipeline():
            for i in (200, 1, 201):
                self.conn.execute(insert, (i, f"again {i}"))
        self.assertEqual(caught.exception.diag.constraint_name, "sites_pkey")
        self.assertEqual(self.count("sites"), 101)

    def test_copy(self):
        cursor, rows = self.conn.cursor(), [(freezer, START, -1.5) for freezer in range(10, 20)]
        for options in ("", "(FORMAT binary)"):
            with cursor.copy(f"COPY temps FROM STDIN {options}") as copy:
                copy.set_types(["int4", "timestamptz", "float8"])
                for row in rows:
                    copy.write_row(row)
            with cursor.copy(f"COPY (SELECT * FROM temps WHERE freezer >= 10 ORDER BY 1) TO STDOUT {options}") as copy:
                copy.set_types(["int4", "timestamptz", "float8"])
                self.assertEqual(list(copy.rows()), rows)
            self.conn.rollback()

    def test_bad_copy_names_its_place(self):
        with self.assertRaises(psycopg.errors.InvalidTextRepresentation) as caught:
            with self.conn.cursor().copy("COPY temps FROM STDIN CSV") as copy:
                copy.write("3,2024-01-01,1\n3,2024-01-02,cold\n")
        self.assertEqual(caught.exception.diag.context, 'COPY temps, line 2, column temp: "cold"')
        self.conn.rollback()
        self.assertEqual(self.count("temps"), 7)

    def test_cancel(self):
        self.conn.add_notice_handler(lambda notice: threading.Thread(target=self.conn.cancel).start())
        with self.assertRaises(psycopg.errors.QueryCanceled):
            self.conn.execute("DROP TABLE IF EXISTS nothing; SELECT pg_sleep(600)")


unittest.main()
