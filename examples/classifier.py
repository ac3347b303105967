"""Train and use Palate's tagger as a library, with no servers."""

from palate.classify import Classifier

classifier = Classifier()
classifier.learn(
    ["I was charged twice", "Please refund my order", "The app crashes", "I cannot log in"],
    ["billing", "billing", "bug", "bug"],
)
tag = classifier.tag("Why was my card charged again?")
print(tag.label, tag.confidence, tag.sure, tag.evidence)
