"""A table's policies judge the commits of Python like any others."""

from support import Case, numbers


class Policies(Case):
    def guard(self):
        self.db.write("t", numbers(0, 3), key=["n"])
        self.db.execute("ALTER TABLE t SET TBLPROPERTIES ('commit.policy' = 'append_only')")

    def test_a_commit_policy_refuses_each_kind_of_write(self):
        self.guard()
        for mode in "overwrite", "upsert", "sync":
            with self.subTest(mode), self.refused("constraint", "append-only"):
                self.db.write("t", numbers(2, 4), mode=mode)
        with self.refused("constraint", "append-only"), self.db.transaction() as tx:
            tx.execute("DELETE FROM t")
        self.assertEqual(self.values("t"), [0, 1, 2])

    def test_it_also_refuses_beside_a_holder(self):
        self.guard()
        with self.holder():
            with self.refused("constraint", "append-only"):
                self.db.write("t", numbers(2, 4), mode="overwrite")
            self.db.write("t", numbers(3, 4))
        self.assertEqual(self.values("t"), [0, 1, 2, 3])
