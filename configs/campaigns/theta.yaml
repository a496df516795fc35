# What estimating the class share θ costs, on the headline's three complementary tasks. For a GPU cluster.
name: theta
tasks:
  - dataset: mnist
    setting: complementary
    known: [0, 1, 2]
    augmented: [3]
    theta: {each: [known, bbe, km2]}
  - dataset: fashion-mnist
    setting: complementary
    known: [1, 2, 3]
    augmented: [0]
    theta: {each: [known, bbe, km2]}
    train: {augment: erase}
  - dataset: kmnist
    setting: complementary
    known: [1, 2, 3]
    augmented: [0]
    theta: {each: [known, bbe, km2]}
methods: [likelihood, ucllac]
model: cnn2
train: {optimizer: muon, epochs: 100, schedule: cosine, weight_decay: 0.2, augment: strong}
search: {lr: [1e-3, 3e-3, 1e-2]}
# In long training the papers' risks go negative, so their estimators need an early epoch.
select: estimate
repeats: 5
report:
  - {table: accuracy, metric: accuracy, columns: theta}
  - {table: hidden_recall, metric: hidden_recall, columns: theta}
profiles:
  cpu:
    tasks.*.theta: {each: [known, bbe]}
    tasks.1.train.epochs: 40
    methods: [likelihood]
    train: {epochs: 30}
    search: {lr: [1e-2]}
    select: last
    repeats: 3
