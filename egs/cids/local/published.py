"""The paper's results in percent, as strings that keep its number of decimal digits."""

CITATION = 'Zhang Yiying, Zhu Xiaoyan and Zhang Bo, "A Novel Speaker Verification Method" (1998)'

TABLE_1 = {"identification_error": "0.00", "csv_eer": "14.37"}

# Tables 4 to 7: closed-set FR, closed-set FA and open-set FA, by experiment and row.
ERROR_RATES = {
    ("I", "csv"): ("12.25", "12.25", "19.59"),
    ("I", "dtsv"): ("5.89", "0.0", "0.015"),
    ("I", "csv_fr_matched"): ("5.89", "20.11", "27.86"),
    ("I", "csv_fa_pushed"): ("61.44", "1.10", "4.88"),
    ("II", "csv"): ("14.87", "14.87", "5.90"),
    ("II", "dtsv"): ("17.75", "0.00", "0.013"),
    ("II", "csv_fr_matched"): ("17.75", "12.10", "4.98"),
    ("II", "csv_fa_pushed"): ("78.5", "0.88", "0.038"),
}

FIGURE_1_SPEAKER_COUNT = 100
FIGURE_1_ERROR = "2.0"
