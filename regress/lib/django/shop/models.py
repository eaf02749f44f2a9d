"""Each way in which the shop names a file."""
import os
import uuid

from django.db import models


def tenant_folder(instance, name):
    return f"{os.environ['TENANT']}/photos/{name}"


class Product(models.Model):
    name = models.CharField(max_length=100)
    photo = models.ImageField(upload_to=tenant_folder, blank=True)
    manual = models.FileField(upload_to="manuals/%Y/", blank=True)
    banner_url = models.URLField(blank=True)
    description = models.TextField(blank=True)
    extra = models.JSONField(default=dict)


class Video(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    title = models.CharField(max_length=100)
