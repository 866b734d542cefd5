from pathlib import Path

from setuptools import find_packages, setup

setup(
    name="keras-multimodal-zoo",
    version="0.3.0",
    description="One-class text detection and speaker-robust multimodal sentiment in Keras 3",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.11,<3.14",  # TensorFlow has no wheels for 3.14
    packages=find_packages(include=["keras_*", "tfds_builders*"]),
    package_data={
        "": ["py.typed", "*.md", "*.bib", "*.txt", "*.tsv", "*.csv", "*.html", "*.keras"],
        "keras_zoo_cli.mvae.review": ["static/*"],
    },
    # Each dependency stays below its next major version, which has not been tested.
    install_requires=[
        "ai-edge-litert>=2.5,<3",
        "bibtexparser>=2.1,<3",
        "chardet>=7.8,<8",
        "filelock>=3.16,<5",
        "flask>=3.1,<4",
        "h5py>=3.12,<4",
        "httpx2>=2.18,<3",
        "huggingface_hub>=2.9,<3",
        "importlib_resources>=6,<8",  # TFDS imports it without declaring it
        "joblib>=1.4,<2",
        "keras>=3.16,<4",
        "matplotlib>=3.9,<4",
        "ml_dtypes>=0.5,<1",
        "numpy>=2.0,<2.6",  # TensorFlow 2.22 fails to import with 2.6
        "openpyxl>=3.1,<4",
        "pandas>=3.0,<4",
        "pyarrow>=18,<28",
        "pylatexenc>=2.10,<3",
        "python-calamine>=0.12,<1",
        "requests>=2.32,<3",
        "rispy>=0.9,<1",
        "safetensors>=0.5,<1",
        "scikit-learn>=1.9,<2",
        "scipy>=1.15,<2",
        "setuptools<82",  # tensorflow-hub imports pkg_resources
        "stopwords>=1.0.2,<2",
        "tensorflow>=2.22,<3",
        "tensorflow-datasets>=4.9.10,<5",
        "tensorflow-hub>=0.16.1,<1",
        "threadpoolctl>=3.5,<4",
        "tokenizers>=0.22,<1",
        "tqdm>=4.66,<5",
        "waitress>=3.0.2,<4",
        "werkzeug>=3.1,<4",
        "xlsxwriter>=3.2,<4",
    ],
    extras_require={
        "gpu": ["tensorflow[and-cuda]>=2.22,<3; sys_platform == 'linux'"],
        "media": [
            "av>=19.2,<20",
            "ctranslate2>=4.9,<5",
            "onnxruntime>=1.32,<2",
            "pillow>=11,<14",
            "pip>=23,<27",
        ],
        "opensmile": ["opensmile>=2.6,<3"],
        "test": [
            "dill>=0.4,<1",
            "hypothesis>=6.100,<7",
            "mypy>=2.5,<3",
            "pytest>=9,<10",
            "pytest-xdist>=3.6,<4",
            "ruff>=0.17,<0.18",  # its minor versions change the rules
            "selenium>=4.30,<5",
            "tensorboard>=2.22,<3",
            "uv>=0.14,<1",
        ],
        "docs": ["mkdocs>=1.6,<2", "mkdocstrings[python]>=0.30,<2"],
        "test-media": ["praat-parselmouth>=0.4,<1"],
        # ASReview needs pandas 2, so `make asreview` gives it an environment of its own.
        "bench": [
            "ctranslate2>=4.9,<5",
            "faster-whisper>=1.2,<2",
            "multivae>=1.0.3,<2",
            "nncf>=3.5,<4",
            "onnx>=1.24,<2",
            "onnxruntime>=1.32,<2",
            "onnxscript>=0.7,<1",
            "openvino>=2026.5,<2027",
            "pulearn>=0.2,<1",
            "pyod>=3.6,<4",
            "sentence-transformers>=6.3,<7",
            "setfit>=1.2,<2",
            "transformers>=5.27,<6",
        ],
    },
    entry_points={
        "console_scripts": [
            "keras-mvae = keras_zoo_cli.mvae.parser:main",
            "keras-sal = keras_zoo_cli.sal.parser:main",
        ]
    },
)
