"""The layouts by name. Importing this loads nothing else."""

from enum import StrEnum


class Format(StrEnum):
    FOLDERS = "folders"
    MVTEC = "mvtec"
    COCO = "coco"
    VOC = "voc"
    YOLO = "yolo"
