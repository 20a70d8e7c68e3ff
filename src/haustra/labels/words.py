"""Words that people use in tables of boxes and in time sheets."""

CLEAR_WORDS = {"clear", "nopolyp", "nopolyps", "polypfree", "nonpolyp", "negative", "normal", "background"}
PATIENT_COLUMN = {"patient": ("patient_id", "patient_no", "patient_number", "subject", "subject_id", "group")}
