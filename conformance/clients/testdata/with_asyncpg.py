import asyncio
import io
import json
import unittest

import asyncpg

from common import HISTORY_ANSWER, HISTORY_ARGUMENTS, START, URL, VALUES


class Asyncpg(unittest.IsolatedAsyncioTestCase):
    async def asyncSetUp(self):
        asyncio.get_running_loop().set_debug(False)
        self.conn = await asyncpg.connect(URL)
        self.addAsyncCleanup(self.conn.close)

    async def test_history(self):
        statement = await self.conn.prepare(
            "SELECT freezer, temp FROM temps WHERE temp > $1 WITH HISTORY $2 ENDING $3 ORDER BY freezer")
        self.assertEqual([t.name for t in statement.get_parameters()], ["float8", "interval", "timestamptz"])
        rows = await statement.fetch(*HISTORY_ARGUMENTS)
        self.assertEqual([row[:3] for row in rows], HISTORY_ANSWER)
        self.assertEqual(json.loads(rows[1]["channel_stats"])[0]["received"], 3)

    async def test_values(self):
        """Most array types make the driver read the catalog, with a recursive query."""
        for sql_type, value in VALUES:
            with self.subTest(sql_type):
                self.assertEqual(await self.conn.fetchval(f"SELECT $1::{sql_type}", value), value)

    async def test_codec(self):
        await self.conn.set_type_codec("jsonb", schema="pg_catalog", encoder=json.dumps, decoder=json.loads)
        self.assertEqual(await self.conn.fetchval("SELECT $1::jsonb -> 'a'", {"a": [1]}), [1])

    async def test_cursor(self):
        async with self.conn.transaction():
            numbers = [row[0] async for row in self.conn.cursor("SELECT generate_series(1, $1::int)", 500, prefetch=70)]
            self.assertEqual(numbers, list(range(1, 501)))
            cursor = await self.conn.cursor("SELECT generate_series(1, 100)")
            await cursor.forward(10)
            self.assertEqual((await cursor.fetchrow())[0], 11)

    async def test_executemany_is_atomic(self):
        with self.assertRaises(asyncpg.UniqueViolationError):
            await self.conn.executemany("INSERT INTO sites (id, name) VALUES ($1, $2)", [(2, "b"), (3, "c"), (1, "a")])
        self.assertEqual(await self.conn.fetchval("SELECT count(*) FROM sites"), 1)

    async def test_copy(self):
        await self.conn.execute("BEGIN")
        self.assertEqual(await self.conn.copy_records_to_table("temps", records=[(3, START, 1.5), (4, START, None)]), "COPY 2")
        out = io.BytesIO()
        await self.conn.copy_from_query("SELECT freezer, temp FROM temps WHERE freezer > $1 ORDER BY 1", 2, output=out, format="csv")
        self.assertEqual(out.getvalue(), b"3,1.5\n4,\n")

    async def test_changed_table(self):
        """The driver prepares again by itself when the server says that a statement's columns have changed."""
        await self.conn.execute("CREATE TEMP TABLE growing AS SELECT 1 AS a")
        self.assertEqual(tuple(await self.conn.fetchrow("SELECT * FROM growing")), (1,))
        await self.conn.execute("ALTER TABLE growing ADD COLUMN b text")
        self.assertEqual(tuple(await self.conn.fetchrow("SELECT * FROM growing")), (1, None))

    async def test_timeout_cancels(self):
        with self.assertRaises(asyncio.TimeoutError):
            await self.conn.execute("SELECT pg_sleep(600)", timeout=1)
        self.assertEqual(await self.conn.fetchval("SELECT 1"), 1)

    async def test_pool_resets_its_connections(self):
        async with asyncpg.create_pool(URL, min_size=1, max_size=1) as pool:
            await pool.execute("SET application_name = 'borrowed'")
            self.assertEqual(await pool.fetchval("SHOW application_name"), "")


unittest.main()
