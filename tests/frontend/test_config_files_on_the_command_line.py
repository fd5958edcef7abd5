"""How YAML files are named, counted and refused."""

DECLARED = "_target_: torch.profiler.profile\nrecord_shape: true\n"
TEMPLATE = "{{- if .Values.on }}\nkey: [\n"


def test_only_the_files_that_were_read_are_counted(cli, write):
    write("train.py"), write("conf/profiler.yaml", DECLARED), write("conf/other.yaml", "a: 1")
    assert "Checked 2 files: 1 finding" in cli(".").output
    assert "Checked 1 file: no findings" in cli("conf/other.yaml").output


def test_a_template_fails_only_where_a_person_names_it(cli, write):
    write("chart.yaml", TEMPLATE)
    assert cli(".").exit_code == 0
    assert cli("--force-exclude", "chart.yaml").exit_code == 0
    named = cli("chart.yaml")
    assert named.exit_code == 1
    assert "invalid YAML" in named.output


def test_excluded_files_and_the_copies_that_runs_leave_are_passed_over(cli, write):
    write("proflint.toml", 'exclude = ["old"]')
    for name in ("old/a.yaml", "outputs/1/.hydra/config.yaml", "lightning_logs/version_0/config.yaml"):
        write(name, DECLARED)
    assert cli(".").exit_code == 0


def test_yaml_on_standard_input(cli):
    result = cli("-", "--stdin-filename", "profiler.yaml", input=DECLARED)
    assert "profiler.yaml:2:1: error[invalid-argument]" in result.output
