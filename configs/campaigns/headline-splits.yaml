# Our estimator with the headline's recipe on all 21 splits of the CLLAC paper. For a GPU cluster.
name: headline-splits
tasks:
  - {dataset: mnist, setting: complementary, known: [0, 1, 2], augmented: [3]}
  - {dataset: mnist, setting: complementary, known: [1, 2, 3], augmented: {each: [[5], [9]]}}
  - {dataset: mnist, setting: complementary, known: [4, 5, 6], augmented: {each: [[2], [3]]}}
  - {dataset: mnist, setting: complementary, known: [6, 7, 8, 9], augmented: [0]}
  - {dataset: mnist, setting: complementary, known: [7, 8, 9], augmented: [1, 2]}
  - {dataset: fashion-mnist, setting: complementary, known: [1, 2, 3], augmented: {each: [[0], [9], [8]]}, train: {augment: erase}}
  - {dataset: fashion-mnist, setting: complementary, known: [4, 5, 6], augmented: {each: [[9], [3]]}, train: {augment: erase}}
  - {dataset: fashion-mnist, setting: complementary, known: [1, 2, 3, 4], augmented: [0], train: {augment: erase}}
  - {dataset: fashion-mnist, setting: complementary, known: [7, 8, 9], augmented: [1, 2], train: {augment: erase}}
  - {dataset: kmnist, setting: complementary, known: [1, 2, 3], augmented: {each: [[0], [9], [8]]}}
  - {dataset: kmnist, setting: complementary, known: [4, 5, 6], augmented: {each: [[9], [3], [0]]}}
  - {dataset: kmnist, setting: complementary, known: [7, 8, 9], augmented: [1]}
methods: [likelihood, ucllac]
model: cnn2
train: {optimizer: muon, epochs: 100, schedule: cosine, weight_decay: 0.2, augment: strong}
search: {lr: [1e-3, 3e-3, 1e-2]}
# In long training the papers' risks go negative, so their estimators need an early epoch.
select: estimate
repeats: 3
profiles:
  cpu:
    methods: [likelihood]
    train: {epochs: 10}
    search: {lr: [1e-2]}
    select: last
    repeats: 1
