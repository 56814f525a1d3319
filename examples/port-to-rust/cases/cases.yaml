# What tally prints on standard output, and its exit status where that is not 0, as the Python program gave them.

- name: help
  run: program --help
  stdout: |
    usage: tally COMMAND FILE [ACCOUNT] [--from DATE] [--to DATE] [--depth N]

    commands:
      check     list the faults in the journal
      balance   show the accounts as a tree, with their totals
      register  list the postings, with a running total
      monthly   show each account's total by month, with the average

    FILE may be - for standard input. ACCOUNT includes the accounts under it.

- name: check a sound journal
  run: program check $CASES/household.journal
  stdout: |
    12 entries, no faults

- name: check one entry on a leap day
  run: printf '2000-02-29\n a 1\n b\n' | program check -
  stdout: |
    1 entry, no faults

- name: check an empty journal
  run: program check - < /dev/null
  stdout: |
    0 entries, no faults

- name: check misspelt lines
  run: program check $CASES/misspelt.journal
  stdout: |
    line 1: a posting needs a dated line above it
    line 3: there is no day 2025-02-29
    line 4: '12.345' is not an amount
    line 5: the account 'assets::cash' has an empty part
    line 7: there is no day 1900-02-29
    line 8: '1,23.00' is not an amount
    line 9: expected ACCOUNT [AMOUNT [= BALANCE]]
    line 11: '2025-01/05' is not a date
    line 12: '.50' is not an amount
    line 13: 'much' is not an amount
    line 15: 'yesterday' is not a date
    line 16: '1234567890123' is not an amount
    line 17: '+5' is not an amount
  code: 1

- name: check unbalanced entries
  run: program check $CASES/unbalanced.journal
  stdout: |
    line 1: the entry is off by -0.05
    line 8: only one posting may leave out its amount
    line 10: an entry needs at least two postings
  code: 1

- name: check a false assertion
  run: sed 's/38.4/38.5/; s/-42.50/-42.60/' $CASES/household.journal | program check -
  stdout: |
    line 16: assets:cash holds 17.40, not 17.50
  code: 1

- name: balance
  run: program balance $CASES/household.journal
  stdout: |
    assets          12,201.37
      bank          12,183.13
        current      2,171.11
        savings     10,012.02
      cash              18.24
    equity         -12,460.00
      opening      -12,460.00
    expenses         3,145.96
      food             102.96
        café            65.30
        groceries       37.66
      home           2,875.00
        rent         2,875.00
      home-office       84.00
      travel            84.00
    income          -2,887.33
      interest         -12.02
      salary        -2,875.31
    liabilities          0.00
      card               0.00
    -------------  ----------
    total                0.00

- name: balance to a depth
  run: program balance $CASES/household.journal --depth 1
  stdout: |
    assets        12,201.37
    equity       -12,460.00
    expenses       3,145.96
    income        -2,887.33
    liabilities        0.00
    -----------  ----------
    total              0.00

- name: balance of an account in other letter case
  run: program balance $CASES/household.journal Expenses:Food:CAFÉ
  stdout: |
    expenses  65.30
      food    65.30
        café  65.30
    --------  -----
    total     65.30

- name: balance matches whole parts of a name
  run: program balance $CASES/household.journal expenses:home
  stdout: |
    expenses  2,875.00
      home    2,875.00
        rent  2,875.00
    --------  --------
    total     2,875.00

- name: balance over a period
  run: program --from=2024-12-03 balance --to 2024/12/21 $CASES/household.journal
  stdout: |
    assets        -950.00
      bank        -950.00
        current   -950.00
    expenses     1,095.20
      food          61.20
        café        61.20
      home         950.00
        rent       950.00
      travel        84.00
    liabilities   -145.20
      card        -145.20
    -----------  --------
    total            0.00

- name: balance of large amounts
  run: printf '2025-01-01\n a 999,999,999,999.99\n a 0.01\n b\n' | program balance -
  stdout: |
    a       1,000,000,000,000.00
    b      -1,000,000,000,000.00
    -----  ---------------------
    total                   0.00

- name: balance with a BOM, CRLF and tabs
  run: printf '\357\273\2772025-01-01 Tea\r\n\tfood\t-0.5\r\n\tcash\r\n' | program balance -
  stdout: |
    cash    0.50
    food   -0.50
    -----  -----
    total   0.00

- name: balance of nothing
  run: program balance $CASES/household.journal expenses:yachts
  stdout: |
    no postings

- name: register
  run: program register $CASES/household.journal expenses
  stdout: |
    date        description               account                  amount     total
    ----------  ------------------------  -----------------------  ------  --------
    2024-11-03  Rent                      expenses:home:rent       950.00    950.00
    2024-11-09  Market                    expenses:food:groceries   38.40    988.40
                                          expenses:food:café         4.10    992.50
    2024-12-03  Rent                      expenses:home:rent       950.00  1,942.50
    2024-12-14  Train tickets             expenses:travel           84.00  2,026.50
    2024-12-21  Crème brûlée for the wh…  expenses:food:café        61.20  2,087.70
    2025-02-03  Rent                      expenses:home:rent       975.00  3,062.70
    2025-02-17  Desk lamp                 expenses:home-office      84.00  3,146.70
    2025-02-20  Bottles returned          expenses:food:groceries   -0.74  3,145.96

- name: register of whole entries
  run: program register $CASES/household.journal --from 2025-01-01 --depth 2
  stdout: |
    date        description       account                amount   total
    ----------  ----------------  --------------------  -------  ------
    2025-02-03  Rent              expenses:home          975.00  975.00
                                  assets:bank           -975.00    0.00
    2025-02-03  Card paid off     liabilities:card       145.20  145.20
                                  assets:bank           -145.20    0.00
    2025-02-17  Desk lamp         expenses:home-office    84.00   84.00
                                  assets:bank            -84.00    0.00
    2025-02-20  Bottles returned  expenses:food           -0.74   -0.74
                                  assets:cash              0.74    0.00

- name: register of a card
  run: program register $CASES/household.journal liabilities:card
  stdout: |
    date        description               account           amount    total
    ----------  ------------------------  ----------------  ------  -------
    2024-12-14  Train tickets             liabilities:card  -84.00   -84.00
    2024-12-21  Crème brûlée for the wh…  liabilities:card  -61.20  -145.20
    2025-02-03  Card paid off             liabilities:card  145.20     0.00

- name: monthly
  run: program monthly $CASES/household.journal expenses
  stdout: |
    account                  Nov 2024  Dec 2024  Jan 2025  Feb 2025  average
    -----------------------  --------  --------  --------  --------  -------
    expenses:home:rent         950.00    950.00         .    975.00   718.75
    expenses:travel                 .     84.00         .         .    21.00
    expenses:home-office            .         .         .     84.00    21.00
    expenses:food:café           4.10     61.20         .         .    16.32
    expenses:food:groceries     38.40         .         .     -0.74     9.42
    -----------------------  --------  --------  --------  --------  -------
    total                      992.50  1,095.20         .  1,058.26   786.49

- name: monthly rounds ties to even
  run: program monthly $CASES/household.journal --depth 1
  stdout: |
    account        Nov 2024  Dec 2024  Jan 2025   Feb 2025    average
    -----------  ----------  --------  --------  ---------  ---------
    equity       -12,460.00         .         .          .  -3,115.00
    assets        14,342.81   -937.98         .  -1,203.46   3,050.34
    expenses         992.50  1,095.20         .   1,058.26     786.49
    income        -2,875.31    -12.02         .          .    -721.83
    liabilities           .   -145.20         .     145.20       0.00
    -----------  ----------  --------  --------  ---------  ---------
    total                 .         .         .          .       0.00

- name: monthly rounds negative ties
  run: printf '2025-01-31\n a 0.01\n b -0.03\n c\n2025-02-01\n a 0\n b\n' | program monthly -
  stdout: |
    account  Jan 2025  Feb 2025  average
    -------  --------  --------  -------
    b           -0.03         .    -0.02
    c            0.02         .     0.01
    a            0.01         .     0.00
    -------  --------  --------  -------
    total           .         .     0.00

- name: monthly for one month
  run: program monthly $CASES/household.journal assets --to 2024-11-30
  stdout: |
    account               Nov 2024    average
    -------------------  ---------  ---------
    assets:bank:savings  10,000.00  10,000.00
    assets:bank:current   4,325.31   4,325.31
    assets:cash              17.50      17.50
    -------------------  ---------  ---------
    total                14,342.81  14,342.81

- name: a report on a faulty journal
  run: program balance $CASES/unbalanced.journal
  stdout: ""
  code: 1

- name: no arguments
  run: program
  stdout: ""
  code: 2

- name: an unknown command
  run: program budget $CASES/household.journal
  stdout: ""
  code: 2

- name: an unknown option
  run: program balance $CASES/household.journal --flat
  stdout: ""
  code: 2

- name: a bad depth
  run: program balance $CASES/household.journal --depth 0
  stdout: ""
  code: 2

- name: an option without its value
  run: program register $CASES/household.journal --from
  stdout: ""
  code: 2

- name: a missing file
  run: program balance $CASES/missing.journal
  stdout: ""
  code: 3

- name: a file that is not UTF-8
  run: printf '2025-01-01 caf\351\n' | program check -
  stdout: ""
  code: 3
