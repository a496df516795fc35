# Our estimator with our recipe on one task from each of the papers' datasets and settings. For a GPU cluster.
# The recipe was settled on weak validation labels of another seed, with cnn2 and without CIFAR-10 (docs/results.md).
name: headline
tasks:
  - &mnist {dataset: mnist, setting: concealed, concealed: 1, shown: 1}
  - &fashion {dataset: fashion-mnist, setting: concealed, concealed: 0, shown: 1}
  - &kmnist {dataset: kmnist, setting: concealed, concealed: 0, shown: 1}
  - &cifar10 {dataset: cifar10, setting: concealed, concealed: 1, shown: 8}
  - &mnist-c {dataset: mnist, setting: complementary, known: [0, 1, 2], augmented: [3], train: {augment: strong}}
  - &fashion-c {dataset: fashion-mnist, setting: complementary, known: [1, 2, 3], augmented: [0], train: {augment: erase}}
  - &kmnist-c {dataset: kmnist, setting: complementary, known: [1, 2, 3], augmented: [0], train: {augment: strong}}
methods: [likelihood, clf, ucllac, supervised]
model: cnn5
train: {optimizer: muon, epochs: 100, schedule: cosine, weight_decay: 0.2, augment: auto}
search: {lr: [1e-3, 3e-3, 1e-2]}
# In long training the papers' risks go negative, so their estimators need an early epoch.
select: estimate
repeats: 5
profiles:
  cpu:
    tasks:
      - {<<: *mnist, train: {epochs: 20}}
      - {<<: *fashion, train: {epochs: 40}}
      - *kmnist
      - *mnist-c
      - {<<: *fashion-c, train: {augment: erase, epochs: 40}}
      - *kmnist-c
    methods: [likelihood]
    model: cnn2
    train: {epochs: 30}
    search: {lr: [1e-2]}
    select: last
    repeats: 3
  # The papers' estimators under the same recipe, each with the better of two learning rates and its best epoch.
  cpu-estimators:
    name: headline-estimators
    tasks: [*kmnist, *kmnist-c]
    methods: [likelihood, clf, {name: clf, label: clf-unbiased, unbiased: true}, ucllac]
    model: cnn2
    train: {epochs: 30}
    search: {lr: [3e-3, 1e-2]}
    repeats: 3
  cpu-cifar10:
    name: headline-cifar10
    tasks: [*cifar10]
    methods: [likelihood]
    train: {epochs: 10}
    search: {lr: [1e-2]}
    select: last
    repeats: 1
