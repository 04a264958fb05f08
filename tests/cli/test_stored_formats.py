"""Files as earlier versions wrote them and users keep them. Never remake fixtures/stored."""
import re

from profiles import pprof
from support import FIXTURES, ROOT, ScratchTest, parse_folded, reading, unspool
from timelines import query, without_commands

DATABASE = FIXTURES / "stored" / "calls-1.db"
PROFILE = FIXTURES / "stored" / "merged-0.1.pb.gz"
TOTAL, COMPARE = 183769, 15328  # instructions, by the truth of the two traces merged in it


def places(profile):
    """The build ID, the offset in the file and the function of each location, as pprof reads it."""
    raw = pprof("-raw", profile)
    mappings = {number: (build_id, int(offset, 16) - int(start, 16))
                for number, start, offset, build_id in
                re.findall(r"^(\d+): (0x\w+)/0x\w+/(0x\w+) \S+ (\w*)", raw, re.M)}
    return {(mappings[number][0], int(address, 16) + mappings[number][1], name)
            for address, number, name in re.findall(r"\d: (0x\w+) M=(\d+) (\S+)", raw)}


class StoredFormats(ScratchTest):
    def test_the_manual_s_queries_work_on_a_stored_database(self):
        queries = re.findall(r"```sql\n(.*?)```", (ROOT / "docs" / "exports.md").read_text(), re.S)
        self.assertTrue(queries)
        for sql in queries:
            self.assertTrue(query(DATABASE, sql), sql)

    def test_a_new_database_has_its_version_and_all_its_columns(self):
        new = self.scratch / "new.db"
        unspool("export", "--format=sqlite", "-o", new, *reading(FIXTURES / "lbr"))
        self.assertEqual(query(new, "PRAGMA user_version"), query(DATABASE, "PRAGMA user_version"))
        columns = ("SELECT t.name AS owner, c.name, c.type, c.\"notnull\" "
                   "FROM sqlite_schema AS t, pragma_table_info(t.name) AS c")
        kept = query(new, columns)
        for column in query(DATABASE, columns):
            self.assertIn(column, kept)

    def test_a_stored_profile_is_read_and_merged(self):
        doubled = self.scratch / "doubled.pb.gz"
        unspool("merge", "-o", doubled, PROFILE, PROFILE)
        stack = "_start", "main", "run_round", "sort_numbers", "insertion_sort", "compare"
        for times, profile in enumerate([PROFILE, doubled], 1):
            text = unspool("export", "--format=folded", "-i", profile).stdout
            stacks = without_commands(parse_folded(text))
            self.assertEqual((stacks.total(), stacks[stack]), (times * TOTAL, times * COMPARE))

    def test_a_stored_profile_merges_with_a_new_one_address_by_address(self):
        new, merged = self.scratch / "new.pb.gz", self.scratch / "merged.pb.gz"
        unspool("export", "--format=pprof", "-o", new, *reading(FIXTURES / "etm"))
        unspool("merge", "-o", merged, PROFILE, new)
        self.assertEqual(places(merged), places(PROFILE) | places(new))
        self.assertTrue(places(PROFILE) & places(new))
