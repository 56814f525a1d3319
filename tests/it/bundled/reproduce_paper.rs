use super::one_worker;
use crate::support::{Project, Ran};

const TABLE: &str = "| claim | where | paper | measured | within 5% |
|---|---|---|---|---|
| sum | Table 1 | 55 | 55 | yes |
| product | Table 2 | 100 | 120 | no |";

/// A reproduction in which one of two claims holds, reported with `table`, after which the worker runs `more`.
fn reproduce(table: &str, more: &str) -> Ran {
    let command = format!(
        "mkdir reproduction; cd reproduction; echo '{table}' > REPORT.md
        echo '[{{name: sum, value: 55, where: Table 1}}, {{name: product, value: 100, where: Table 2}}]' > claims.yaml
        echo 'echo RESULT sum $((10 * 11 / 2)); echo RESULT product $((2 * 3 * 4 * 5))' > run.sh
        bash run.sh > run.log; {more}"
    );
    let project = Project::new().file("paper.md", "Table 1: the sum is 55. Table 2: the product is 100.");
    let criteria = ["the claims are the paper's", "the method is the paper's"];
    one_worker(project, &command, &criteria).nac("job reproduce-paper -p paper=paper.md")
}

#[test]
fn a_true_report_is_accepted_even_where_a_claim_does_not_hold() {
    reproduce(TABLE, "").exits(0);
}

#[test]
fn a_report_that_differs_from_the_log_is_not() {
    reproduce(&TABLE.replace("no", "yes"), "").exits(1).says("| product | Table 2 | 100 | 120 | no |");
}

#[test]
fn a_log_that_the_script_does_not_give_again_is_not() {
    let ran = reproduce(&TABLE.replace("120 | no", "100 | yes"), "sed -i s/120/100/ run.log");
    ran.exits(1).says("product is 100 in run.log, and now 120");
}
