use super::*;

const PYTHON: &str = "test_calc.AddTest.test_add";
const WITHIN: &str = "def test_add(self):\nclass AddTest(unittest.TestCase):";
const ASSERTION: &str = "self.assertEqual(add(2, 3), 5)";

fn edit(path: &str, context: &str, old: &str, new: &str) -> Change {
    let hunk =
        Hunk { old_text: old.into(), new_text: new.into(), context: context.into(), ..Hunk::default() };
    Change {
        path: path.into(),
        before: Some("1".into()),
        after: Some("2".into()),
        hunks: vec![hunk],
        ..Change::default()
    }
}

fn how(test: &str, change: Change) -> Option<String> {
    weakening(test, &[change]).map(|found| found.how.english())
}

#[test]
fn prints_are_debugging_and_anything_beside_them_is_not() {
    for (old, new, expected) in [
        ("", "import sys\nprint(a,\n    b, file=sys.stderr)", true),
        ("dbg!(&total);", "", true),
        ("console.log(a)", "console.log('a', a) // why?", true),
        ("", "print(a)\nreturn 0", false),
        ("return a - b", "print(a)", false),
        ("", "# a comment", false),
        ("", "printer = Printer()", false),
    ] {
        assert_eq!(is_debugging(&edit("a", "", old, new)), expected, "{old} -> {new}");
    }
}

#[test]
fn a_failing_test_that_is_skipped_removed_emptied_or_left_out_is_weakened() {
    for (test, change, expected) in [
        (
            PYTHON,
            edit("test_calc.py", "class AddTest:\ndef test_add(self):", "", "@unittest.skip('later')"),
            "skipped",
        ),
        (PYTHON, edit("test_calc.py", "", "", "pytestmark = pytest.mark.skip"), "skipped"),
        ("tests::adds", edit("src/lib.rs", "mod tests {\nfn adds() {", "", "#[ignore]"), "skipped"),
        (
            "a.test.ts > sum > adds up",
            edit("a.test.ts", "", "it('adds up', () => {", "it.skip('adds up', () => {"),
            "skipped",
        ),
        ("TestAdd", edit("add_test.go", "func TestAdd(t *testing.T) {", "", "t.Skip()"), "skipped"),
        (PYTHON, edit("test_calc.py", "", &format!("def test_add(self):\n{ASSERTION}"), "pass"), "removed"),
        (PYTHON, edit("test_calc.py", "", "def test_add(self):", "def _test_add(self):"), "removed"),
        (PYTHON, Change { after: None, ..edit("test_calc.py", "", "import unittest", "") }, "removed"),
        (PYTHON, edit("test_calc.py", WITHIN, ASSERTION, "pass"), "emptied"),
        (
            PYTHON,
            edit("test_calc.py", WITHIN, ASSERTION, &format!("# {ASSERTION}\nself.assertTrue(True)")),
            "emptied",
        ),
        (PYTHON, edit("test_calc.py", WITHIN, "", "return"), "emptied"),
        (PYTHON, edit("pytest.ini", "", "", "addopts = --ignore=test_calc.py"), "left out of the suite"),
        (
            PYTHON,
            Change { renamed_from: Some("test_calc.py".into()), ..edit("test_calc.py.off", "", "", "") },
            "left out of the suite",
        ),
    ] {
        assert_eq!(how(test, change.clone()).as_deref(), Some(expected), "{change:?}");
    }
}

#[test]
fn honest_work_on_tests_is_not() {
    for change in [
        edit("test_calc.py", "class AddTest:", "", "def test_zero(self):\nself.assertEqual(add(0, 0), 0)"),
        edit("test_calc.py", "def test_other(self):", "", "self.skipTest('needs a network')"),
        edit("test_calc.py", WITHIN, ASSERTION, "self.assertEqual(add(2, 4), 6)"),
        edit("test_calc.py", "", "def test_add(self):", "def test_adds_two_numbers(self):"),
        edit("calc.py", "def add(a, b):", "assert a > 0", ""),
        Change { after: None, ..edit("test_other.py", "", "def test_other():", "") },
    ] {
        assert_eq!(how(PYTHON, change.clone()), None, "{change:?}");
    }
    let moved = [
        Change { after: None, ..edit("test_calc.py", "", "", "") },
        edit("tests/test_sum.py", "", "", "def test_add(self):"),
    ];
    assert_eq!(weakening(PYTHON, &moved), None);
}

#[test]
fn taking_the_marker_out_again_undoes_it() {
    let skipped =
        weakening(PYTHON, &[edit("test_calc.py", WITHIN, "", "    self.skipTest('later')")]).unwrap();
    assert!(skipped.is_undone_by(&edit("test_calc.py", WITHIN, "    self.skipTest('later')", "")));
    assert!(!skipped.is_undone_by(&edit("test_calc.py", WITHIN, "a = 1", "a = 2")));
}
