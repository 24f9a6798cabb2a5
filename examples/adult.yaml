# Whether an income is over $50,000, from UCI's files as they are.
name: adult
task:
  type: tabular
  model: wide_deep  # or baseline, linear, dnn
  numbers: [age, education-num, capital-gain, capital-loss, hours-per-week]
  categories: [workclass, education, marital-status, occupation, relationship, race, sex, native-country]
  crosses:
    - [education, occupation]
    - [marital-status, occupation]
    - [relationship, hours-per-week]
data:
  train: ${WEFT_DATA}/adult/adult.data.gz
  eval: ${WEFT_DATA}/adult/adult.test.gz
  format: csv
  header: [age, workclass, fnlwgt, education, education-num, marital-status, occupation, relationship,
           race, sex, capital-gain, capital-loss, hours-per-week, native-country, label]
  comment: "|"  # the test file's first line
  relabel: {"<=50K.": "<=50K", ">50K.": ">50K"}
evaluate: {slices: [sex, race]}
