from pathlib import Path

from setuptools import find_packages, setup

setup(
    name="keras-multimodal-zoo",
    version="0.1.0",
    description="One-class text detection and speaker-robust multimodal sentiment in Keras 3",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.11",
    packages=find_packages(include=["keras_*", "tfds_builders*"]),
    package_data={"": ["py.typed", "*.md", "*.bib", "*.txt", "*.tsv", "*.csv", "*.html"]},
    install_requires=[
        "charset-normalizer>=3.4",
        "filelock>=3.16",
        "h5py>=3.12",
        "huggingface_hub>=1.0",
        "importlib_resources",  # TFDS imports it without declaring it
        "joblib>=1.4",
        "keras>=3.16,<4",
        "matplotlib>=3.9",
        "ml_dtypes>=0.5",
        "numpy>=2.0,<2.6",  # TensorFlow 2.22 fails to import with 2.6
        "openpyxl>=3.1",
        "pandas>=3.0",
        "pyarrow>=18",
        "requests>=2.32",
        "safetensors>=0.5",
        "scikit-learn>=1.9",
        "scipy>=1.15",
        "setuptools<82",  # tensorflow-hub imports pkg_resources
        "tensorflow>=2.22,<3",
        "tensorflow-datasets>=4.9.10,<5",
        "tensorflow-hub>=0.16.1",
        "threadpoolctl>=3.5",
        "tokenizers>=0.22,<1",  # 1.0 changes the API, and the benchmark peers refuse it
        "tqdm>=4.66",
    ],
    extras_require={
        "test": [
            "dill",
            "hypothesis",
            "mypy",
            "pytest",
            "pytest-xdist",
            "ruff",
            "tensorboard",
            "uv",
        ],
        "media": ["ai-edge-litert>=2.4", "av>=18", "ctranslate2>=4.9,<5", "pillow>=11", "pip"],
        "opensmile": ["opensmile>=2.6,<3"],
        "test-media": ["praat-parselmouth"],
        "bench": ["pyod", "sentence-transformers"],
    },
    entry_points={
        "console_scripts": [
            "keras-mvae = keras_zoo_cli.mvae.parser:main",
            "keras-sal = keras_zoo_cli.sal.parser:main",
        ]
    },
)
